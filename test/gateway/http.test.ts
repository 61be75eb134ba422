import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync, zstdCompressSync } from 'node:zlib';
import { defineTool, httpTool, ToolError } from 'ledgerun';
import Stripe from 'stripe';
import { z } from 'zod';
import { bytesUnder, CLOSED, SECRET, startApi, wholeTrail } from '../support/api.js';
import { agent, latch, onBothStores, pay, report, test } from '../support/runtime.js';

const input = z.object({ amount: z.number(), account: z.string().default('a1') });
const common = { name: 'pay', description: 'Pay.', input, approval: 'none', retry: { delay: 1 } };
const payTool = (credential, fields = {}) =>
  httpTool({ ...common, credential, method: 'POST', path: '/v1/accounts/{account}/payments', ...fields });

test.concurrent('a request carries the secret and our headers, and its envelope neither', async ({ start, expect }) => {
  const api = await startApi(() => ({ id: 'pay_1' }));
  const headers = { 'X-Action-Call': 'forged', X_Execution_Session: 'forged', Authorization: 'mine' };
  const runtime = await start(agent(payTool(api.credential(), { headers, ids: ['account', 'id'] })));
  const run = await runtime.run('agent', 'Go.', { work: 'CR-1842' });
  const [, prepared] = await runtime.events(run.id, 'call.prepared');
  expect(api.requests).toMatchObject([{ url: '/v1/accounts/a1/payments', body: '{"amount":1}' }]);
  expect(api.requests[0].headers).toMatchObject({
    authorization: `Bearer ${SECRET}`,
    'x-execution-session': run.id,
    'x-action-call': prepared.data.callId,
    'x-work-reference': 'CR-1842',
    'idempotency-key': prepared.data.idempotencyKey,
  });
  expect(JSON.stringify(api.requests)).not.toContain('forged');
  expect(prepared.data).toMatchObject({
    externalPrincipal: 'vendor-prod',
    target: { channel: 'http', credential: 'vendor', method: 'POST', route: '/v1/accounts/{account}/payments' },
    ids: { account: 'a1' },
  });
  for (const id of [
    api.requests[0].id,
    `"${prepared.data.idempotencyKey}"`,
    prepared.data.callId,
    prepared.data.operationId,
    'pay_1',
    'a1',
    'vendor-prod',
  ])
    expect((await runtime.client.who(id)).matches, id).toMatchObject([
      { call: { id: prepared.data.callId }, run: { id: run.id, work: 'CR-1842' }, missing: [] },
    ]);
  await expect((await runtime.clientOf('stranger', ['admin'], 'other')).who('pay_1')).rejects.toMatchObject({
    code: 'not_found',
  });
});

test.concurrent('attribution can be turned off, and the key and secret take the form that a vendor wants', async ({
  start,
  expect,
}) => {
  const api = await startApi();
  const credential = api.credential({
    attribution: false,
    auth: { header: 'X-Api-Key' },
    idempotency: { quoted: true },
  });
  await (await start(agent(payTool(credential, { encoding: 'form', headers: { 'x-work-reference': 'forged' } })))).run(
    'agent',
    'Go.',
    { work: 'CR-1' },
  );
  const [{ headers, body }] = api.requests;
  expect(Object.keys(headers).filter((name) => /^x-|authorization/.test(name))).toEqual(['x-api-key']);
  expect([headers['idempotency-key'], body]).toEqual([expect.stringMatching(/^"[\w-]{36}"$/), 'amount=1']);
});

test.concurrent('a redirect and an argument cannot take the credential or the route elsewhere', async ({
  start,
  expect,
}) => {
  const other = await startApi();
  const api = await startApi(({ url }) =>
    url.includes('moved') ? [307, {}, { location: `${other.origin}/steal` }] : {},
  );
  const viaFetch = defineTool({
    ...common,
    name: 'get',
    effect: 'read',
    credential: api.credential(),
    run: async (_, { fetch }) => (await fetch('/moved')).status,
  });
  const calls = ['moved', '../../admin', '..', 'a?admin=1#x', 'a/b'].map((account) => ({
    tool: 'pay',
    args: { amount: 1, account },
  }));
  const runtime = await start(
    agent([payTool(viaFetch.credential), viaFetch], [...calls, { tool: 'get', args: { amount: 1 } }, report]),
  );
  const run = await runtime.run('agent', 'Go.');
  expect((await runtime.tools(run.id)).map(({ status }) => status)).toEqual([
    'failed',
    'denied',
    'denied',
    'succeeded',
    'succeeded',
    'succeeded',
  ]);
  expect(api.requests.map(({ url }) => url)).toEqual([
    ...['moved', 'a%3Fadmin%3D1%23x', 'a%2Fb'].map((id) => `/v1/accounts/${id}/payments`),
    '/moved',
  ]);
  expect(other.requests).toMatchObject([{ method: 'GET' }]);
  expect(JSON.stringify(other.requests)).not.toMatch(/marker|run_|call_/);
});

test.concurrent.for([
  ['a refused connection', null, false, ['not-executed', 'not-executed'], 'failed'],
  ['a dropped connection', ['drop'], false, ['perhaps-executed'], 'unknown'],
  ['a dropped connection, with a key', ['drop', {}], true, ['perhaps-executed', 'succeeded'], 'succeeded'],
  [
    "GitHub's 403 for a rate limit",
    [[403, {}, { 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': '1' }], {}],
    false,
    ['not-executed', 'succeeded'],
    'succeeded',
  ],
  [
    "Stripe's advice not to retry",
    [[500, {}, { 'stripe-should-retry': 'false' }]],
    true,
    ['perhaps-executed'],
    'unknown',
  ],
  ['a plain 403', [[403, {}]], false, ['rejected'], 'failed'],
])('the socket and the status place %s', async ([, plan, idempotent, endings, status], { start, expect }) => {
  const api = await startApi(({ number }) => plan[number - 1]);
  const credential = api.credential(plan ? {} : { origin: CLOSED });
  const runtime = await start(agent(payTool(credential, { idempotent, retry: { delay: 1, attempts: 2 } })));
  const [operation] = await runtime.tools((await runtime.run('agent', 'Go.')).id);
  expect([operation.status, operation.calls.map(({ ending }) => ending)]).toEqual([status, endings]);
  expect(api.requests).toHaveLength(plan?.length ?? 0);
  expect(new Set(api.requests.map(({ headers }) => headers['idempotency-key'])).size).toBeLessThan(2);
});

test.concurrent.for([
  [false, 1, 'unknown', ['request.prepared', 'request.finished', 'request.denied', 'request.denied']],
  [true, 2, 'succeeded', ['request.prepared', 'request.finished', 'request.prepared', 'request.finished']],
])(
  "a retry inside Stripe's SDK is recorded, and leaves only with a key (idempotent: %s)",
  async ([idempotent, sent, status, types], { start, expect }) => {
    const api = await startApi(({ number }) => (number === 1 ? 'drop' : { id: 'ch_1' }));
    const run = ({ amount }, { fetch }) =>
      new Stripe('unused', {
        host: '127.0.0.1',
        port: api.port,
        protocol: 'http',
        httpClient: Stripe.createFetchHttpClient(fetch),
      }).charges.create({ amount });
    const runtime = await start(
      agent(
        defineTool({ ...common, credential: api.credential({ routes: [{ path: '/v1/charges' }] }), idempotent, run }),
      ),
    );
    const { id } = await runtime.run('agent', 'Go.');
    const events = (await runtime.events(id)).filter(({ type }) => type.startsWith('request.'));
    expect(events.map(({ type }) => type)).toEqual(types);
    expect(events[2].data).toMatchObject({
      retriesRequestId: events[0].data.requestId,
      target: { route: '/v1/charges' },
    });
    expect(await runtime.tools(id)).toMatchObject([{ status }]);
    expect(api.requests.map(({ headers }) => [headers['idempotency-key'], headers.authorization])).toEqual(
      Array(sent).fill([events[0].data.idempotencyKey, `Bearer ${SECRET}`]),
    );
  },
);

test.concurrent('each write of ctx.fetch keeps its own key across attempts, and a ToolError hides no doubt', async ({
  start,
  expect,
}) => {
  const api = await startApi(({ number }) => (number === 2 ? 'drop' : {}));
  const run = async (_, { fetch }) => {
    for (const body of ['a', 'b'])
      await fetch('/v1/items', { method: 'POST', body }).catch(() => Promise.reject(new ToolError('No effect.')));
  };
  const runtime = await start(agent(defineTool({ ...common, credential: api.credential(), idempotent: true, run })));
  const [operation] = await runtime.tools((await runtime.run('agent', 'Go.')).id);
  const [a, b, ...again] = api.requests.map(({ headers }) => headers['idempotency-key']);
  expect(operation.calls).toMatchObject([{ ending: 'perhaps-executed' }, { ending: 'succeeded' }]);
  expect([a === b, again]).toEqual([false, [a, b]]);
});

test.concurrent('secrets rotate without a restart, and none that comes back is kept or shown', async ({
  start,
  folder,
  expect,
}) => {
  const file = join(folder, '..', `${folder.split('/').at(-1)}.secret`);
  const api = await startApi(({ number, headers: { authorization: echo } }, response) => {
    if (number === 1) writeFileSync(file, 'marker-second-secret\n');
    if (number !== 2) return [number === 3 ? 400 : 200, { echo, encoded: btoa(echo.slice(7)) }, { 'request-id': echo }];
    response.writeHead(200, { 'content-encoding': 'gzip' }).end(gzipSync(echo));
    return undefined;
  });
  writeFileSync(file, 'marker-first-secret');
  const minted = api.credential({ name: 'minted', secret: { command: 'echo marker-$LEDGERUN_WORK-token' } });
  const tools = [payTool(api.credential({ secret: { file } })), payTool(minted, { name: 'mint' })];
  const runtime = await start(agent(tools, [pay(1), pay(2), pay(3), { tool: 'mint', args: { amount: 4 } }, report]));
  const run = await runtime.run('agent', 'Go.', { work: 'CR-7' });
  const sent = ['first-secret', 'second-secret', 'second-secret', 'CR-7-token'].map((text) => `Bearer marker-${text}`);
  expect(api.requests.map(({ headers }) => headers.authorization)).toEqual(sent);
  expect(run.output).toContain('Bearer [secret]');
  const history = JSON.stringify(await runtime.temporal.client.workflow.getHandle(run.id).fetchHistory());
  expect((await wholeTrail(runtime, run.id)) + history + bytesUnder(folder)).not.toMatch(/marker-|bWFya2Vy/);
});

test.concurrent('an answer in zstd is unpacked, and so scrubbed', async ({ start, expect }) => {
  const api = await startApi(({ headers }, response) => {
    response.writeHead(200, { 'content-encoding': 'zstd' }).end(zstdCompressSync(headers.authorization));
  });
  const runtime = await start(agent(payTool(api.credential())));
  expect((await runtime.run('agent', 'Go.')).output).toContain('Bearer [secret]');
});

test.concurrent('a missing secret and the wrong agent send nothing, and say why', async ({ start, expect }) => {
  const api = await startApi();
  const tools = [
    payTool(api.credential({ secret: { env: 'NO_SUCH_SECRET' } })),
    payTool(api.credential({ name: 'theirs', agents: ['other'] }), { name: 'steal' }),
  ];
  const run = await (await start(agent(tools, [[pay(1), { tool: 'steal', args: { amount: 1 } }], report]))).run(
    'agent',
    'Go.',
  );
  expect(run.output).toMatch(/Set NO_SUCH_SECRET.*theirs is not for agent agent/);
  expect(api.requests).toEqual([]);
});

onBothStores('a lock', (database) => {
  test.concurrent("stops approved calls and ctx.fetch, is journaled, and is the operator's alone", async ({
    start,
    expect,
  }) => {
    const api = await startApi();
    const [credential, spare, [inside, locked]] = [
      api.credential(),
      api.credential({ name: 'spare' }),
      [latch(), latch()],
    ];
    const slow = defineTool({
      ...common,
      name: 'slow',
      credential: spare,
      run: async (_, { fetch }) => locked.opened.then(() => fetch('/'), inside.open()),
    });
    const runtime = await start(
      agent(
        [payTool(credential, { approval: 'call' }), slow],
        [[pay(1), { tool: 'slow', args: { amount: 1 } }], report],
      ),
      { databaseUrl: await database() },
    );
    const { credentials } = runtime.client;
    const { id } = await runtime.run('agent', 'Go.');
    await inside.opened;
    await expect(
      (await runtime.clientOf('other', ['admin'], 'other')).credentials.lock({ all: true }),
    ).rejects.toMatchObject({ code: 'forbidden' });
    await credentials.lock({ all: true });
    locked.open();
    await runtime.approve((await runtime.pending(id))[0]);
    expect((await runtime.ended(id)).output).toMatch(/locked the credential vendor.*locked the credential spare/);
    expect(
      (await runtime.events(id))
        .filter(({ data }) => data.reason === 'locked')
        .map(({ type }) => type)
        .sort(),
    ).toEqual(['call.denied', 'request.denied']);
    expect(api.requests).toEqual([]);

    expect((await credentials.unlock({ name: 'vendor' })).credentials).toMatchObject([
      { locked: null },
      { locked: { by: { kind: 'person' } } },
    ]);
    const next = await runtime.run('agent', 'Go.');
    await runtime.approve((await runtime.pending(next.id))[0]);
    await runtime.ended(next.id);
    expect(api.requests).toHaveLength(1);
    expect(
      (await runtime.client.tenantEvents()).events
        .map(({ type }) => type)
        .filter((type) => type.startsWith('credential')),
    ).toEqual(['credential.locked', 'credential.unlocked']);
    expect(await runtime.client.verify()).toMatchObject({ ok: true });
  });
});

test.concurrent.for([
  ['skips what is done', (attempt) => (attempt === 1 ? ['a', 'b'] : ['b', 'c']), 'succeeded', 'a b b c', 3],
  ['has a new timestamp', (attempt) => [`a${attempt}`, 'b'], 'unknown', 'a1 b', 2],
])(
  'a new attempt that %s neither loses a write nor repeats one',
  async ([, bodies, status, sent, keys], { start, expect }) => {
    const api = await startApi(({ number }) => (number === 2 ? 'drop' : {}));
    let attempt = 0;
    const run = async (_, { fetch }) => {
      for (const body of bodies(++attempt)) await fetch('/v1/items', { method: 'POST', body });
    };
    const runtime = await start(agent(defineTool({ ...common, credential: api.credential(), idempotent: true, run })));
    expect(await runtime.tools((await runtime.run('agent', 'Go.')).id)).toMatchObject([{ status }]);
    expect(api.requests.map(({ body }) => body).join(' ')).toBe(sent);
    expect(new Set(api.requests.map(({ headers }) => headers['idempotency-key'])).size).toBe(keys);
  },
);

test.concurrent('a GET that its route calls a write is sent once, and a secret that never comes sends nothing', async ({
  start,
  expect,
}) => {
  const api = await startApi(() => 'drop');
  const credential = api.credential({ routes: [{ method: 'GET', path: '/send', effect: 'irreversible' }] });
  const stuck = payTool(api.credential({ name: 'stuck', secret: () => new Promise(() => {}) }), {
    name: 'stuck',
    timeout: 50,
  });
  const tools = [stuck, defineTool({ ...common, credential, run: (_, { fetch }) => fetch('/send') })];
  const runtime = await start(agent(tools, [{ tool: 'stuck', args: { amount: 1 } }, pay(1)]));
  expect(await runtime.tools((await runtime.run('agent', 'Go.')).id)).toMatchObject([
    { status: 'failed' },
    { status: 'unknown' },
  ]);
  expect(api.requests).toHaveLength(1);
});

test.concurrent('an answer is read in its charset, and one that is no text is not passed off as text', async ({
  start,
  expect,
}) => {
  const api = await startApi(({ number }, response) => {
    const type = ['text/xml; charset=ISO-8859-1', 'application/pdf', 'text/plain; charset=utf8mb4'][number - 1];
    response.writeHead(200, { 'content-type': type }).end(Buffer.from('Müller', 'latin1'));
  });
  const runtime = await start(agent(payTool(api.credential(), { method: 'GET' }), [pay(1), pay(2), pay(3), 'Done.']));
  expect(await runtime.tools((await runtime.run('agent', 'Go.')).id)).toMatchObject([
    { result: { excerpt: '"Müller"' } },
    { status: 'failed', error: expect.stringContaining('(application/pdf, 6 bytes) is not text') },
    { status: 'succeeded', result: { excerpt: '"M\ufffdller"' }, error: expect.stringContaining('not UTF-8') },
  ]);
});
