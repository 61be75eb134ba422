import { defineConfig } from 'ledgerun';
import { Webhook } from 'standardwebhooks';
import { Webhooks } from '../../service/telemetry/webhooks.js';
import { startApi } from '../support/api.js';
import { call, tool } from '../support/evidence.js';
import { agent, latch, report, test } from '../support/runtime.js';

const secret = `whsec_${Buffer.alloc(32, 7).toString('base64')}`;
const hook = ({ origin }, fields = {}) => ({ name: 'chat', url: origin, secret, ...fields });
const heard = ({ requests }) =>
  requests.map(({ body }) => JSON.parse(body)).map(({ type, data }) => data.reason ?? type);
const waiting = (runtime) => runtime.trail.outbox.all('webhook');
const payer = (fields) =>
  agent(
    tool('pay', () => Promise.reject(new Error('Reset.')), { effect: 'irreversible', ...fields }),
    [call('pay'), report],
  );

test.concurrent('they are signed, hold a link and no content, are tried again, and are visibly given up', async ({
  start,
  expect,
}) => {
  const [receiver, dead] = [
    await startApi(({ number }) => (number === 1 ? [500, {}] : {})),
    await startApi(() => [500, {}]),
  ];
  const webhooks = [
    { name: 'chat', url: receiver.origin, secret },
    { name: 'dead', url: dead.origin, secret, giveUpAfter: 1 },
    { name: 'theirs', url: dead.origin, secret, tenants: ['other'] },
  ];
  const runtime = await start(
    agent(
      tool('pay', () => 1, { approval: { expires: '12s' } }),
      [call('pay', { to: 'MARKER' }), report],
    ),
    { config: { webhooks, url: 'https://runs.example.com' } },
  );
  const { id } = await runtime.run('agent', 'MARKER');
  await expect.poll(() => receiver.requests.length).toBe(4);

  const delivered = receiver.requests.map(({ body, headers }) => ({
    id: headers['webhook-id'],
    ...new Webhook(secret).verify(body, headers),
  }));
  expect(delivered.map(({ type }) => type)).toEqual([
    'run.needs_person',
    'run.needs_person',
    'approval.expiring',
    'run.ended',
  ]);
  expect([delivered[1].id, delivered[1].data.link]).toEqual([
    delivered[0].id,
    `https://runs.example.com/#/inbox?run=${id}`,
  ]);
  expect(JSON.stringify(delivered)).not.toContain('MARKER');
  await expect.poll(async () => (await runtime.client.status()).abandonedWebhooks).toBe(3);
  expect((await runtime.client.tenantEvents()).events.filter(({ type }) => type === 'webhook.abandoned')).toMatchObject(
    Array(3).fill({ data: { name: 'dead', run: id } }),
  );
  expect(dead.requests).toHaveLength(3);
});

test.concurrent.for([
  ['a locked credential', ({ credentials }) => credentials.lock({ name: 'vendor' })],
  ['a revoke', ({ runs }, id) => runs.revoke(id)],
])('a write in doubt that loses its retry to %s is announced', async ([, stop], { start, expect }) => {
  const receiver = await startApi();
  const fields = { idempotent: true, credential: receiver.credential(), retry: { delay: '10s' } };
  const runtime = await start(payer(fields), { config: { webhooks: [hook(receiver)] } });
  const { id } = await runtime.client.runs.launch({ agent: 'agent', input: 'Go.' });
  await expect.poll(() => runtime.tools(id)).toMatchObject([{ status: 'retrying' }]);
  await stop(runtime.client, id);
  await expect.poll(() => heard(receiver)).toContain('settlement');
});

test.concurrent('nobody is called while reconcile is looking', async ({ start, expect }) => {
  const [receiver, looked] = [await startApi(), latch()];
  const runtime = await start(payer({ reconcile: () => looked.opened }), { config: { webhooks: [hook(receiver)] } });
  await runtime.client.runs.launch({ agent: 'agent', input: 'Go.' });
  await expect.poll(() => waiting(runtime)).toMatchObject([{ tries: 2 }]);
  expect(heard(receiver)).toEqual([]);
  looked.open();
  await expect.poll(() => heard(receiver)).toEqual(['settlement']);
});

test.concurrent('a receiver that has lost a tenant hears no more of it', async ({ start, expect }) => {
  const answers = { status: 500 };
  const receiver = await startApi(() => [answers.status, {}]);
  const begin = (fields) => start(agent([], ['Hello.']), { config: { webhooks: [hook(receiver, fields)] } });
  const first = await begin({});
  await first.run('agent', 'Hi.');
  await expect.poll(() => heard(receiver)).toContain('run.ended');
  await first.stop();
  const { length } = receiver.requests;
  answers.status = 200;
  const second = await begin({ tenants: ['other'] });
  await expect.poll(() => waiting(second)).toEqual([]);
  expect(receiver.requests).toHaveLength(length);
});

test.concurrent('a receiver that has timed out is not waited for again at once', async ({ start, expect }) => {
  const [good, hung] = [await startApi(), await startApi(() => undefined)];
  const runtime = await start(agent([], ['Hello.']));
  const { id: runId } = await runtime.run('agent', 'Hi.');
  const webhooks = new Webhooks(runtime.trail.journal, { webhooks: [hook(good), hook(hung, { name: 'hung' })] });
  const notification = { type: 'run.ended', data: { tenant: 'default', runId } };
  const deliver = (name) => webhooks.deliver({ name, id: 'msg_1', at: Date.now(), notification });
  await expect(deliver('hung')).rejects.toThrow(/due to timeout/);
  await expect(deliver('hung')).rejects.toThrow(/just timed out/);
  expect([await deliver('chat'), heard(good)]).toEqual([true, ['run.ended']]);
});

test('a URL with a password is refused', ({ expect }) => {
  const configOf = (url) => () => defineConfig({ agents: [agent([], [])], webhooks: [hook({ origin: url })] });
  expect(configOf('https://user:word@hooks.example.com/')).toThrow(/must not hold a user or password/);
  expect(configOf('https://hooks.example.com/to/@team?by=a@b')).not.toThrow();
});
