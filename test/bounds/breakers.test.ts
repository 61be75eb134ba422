import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { startCluster } from '../support/cluster.js';
import { chatCompletion, startProvider } from '../support/provider.js';
import { agent, latch, onBothStores, pay, report, test } from '../support/runtime.js';
import { startVendor, vendorTool } from '../support/vendor.js';

const reading = (fields) => vendorTool({}, { effect: 'read', run: () => 'pending', ...fields });
const until =
  (turns, reply) =>
  ({ turn }) =>
    turn < turns ? reply(turn) : 'Done.';

test('the same error again and again pauses the run with the evidence, until a person resumes it', async ({
  start,
  expect,
}) => {
  const vendor = await startVendor(404);
  const runtime = await start(agent(vendorTool(vendor), until(7, pay)));
  const { id, waitingFor, pause } = await runtime.run('agent', 'Go.');
  const operations = (await runtime.tools(id)).map((operation) => operation.id);
  expect([waitingFor, vendor.requests.length]).toEqual([['breaker'], 5]);
  expect(pause).toContain(`pay failed with the same error 5 times: ${operations.join(', ')}`);
  await expect((await runtime.clientOf('platform')).runs.resume(id)).rejects.toMatchObject({ code: 'forbidden' });
  await runtime.client.runs.resume(id);
  expect((await runtime.ended(id)).status).toBe('completed');
});

test.concurrent.for([
  ['the same call', {}, () => pay(1), 'waiting'],
  ['two calls in a circle', {}, (turn) => pay(turn % 2), 'waiting'],
  ['declared polling', { polling: true }, () => pay(1), 'completed'],
  ['the same call between new ones', {}, (turn) => pay(turn % 2 ? turn : 0), 'completed'],
  ['the same call with new results', { run: () => Math.random() }, () => pay(1), 'completed'],
  ['many of the same call in one reply', {}, (turn) => Array(6).fill(pay(turn)), 'completed'],
])('%s', async ([, fields, reply, status], { start, expect }) => {
  const runtime = await start(agent(reading(fields), until(14, reply)));
  expect((await runtime.run('agent', 'Go.')).status).toBe(status);
});

onBothStores('shared by all workers', (database) => {
  async function cluster(fixtures, config) {
    const started = await startCluster(fixtures, config, await database());
    await Promise.all([started.addWorker(), started.addWorker()]);
    const launch = (count) =>
      Promise.all(Array.from({ length: count }, () => started.client.runs.launch({ agent: 'agent', input: 'Go.' })));
    return { ...started, launch };
  }

  test('an outage opens one breaker: runs wait without spending attempts, and go on by themselves', async ({
    defer,
    folder,
    expect,
  }) => {
    const [probing, recovered] = [latch(), latch()];
    const provider = await startProvider((_, number) =>
      number <= 7 ? [503, { error: { message: 'Down.' } }] : (probing.open() ?? recovered.opened),
    );
    const model = createOpenAICompatible({ name: 'local', ...provider })('m');
    const { launch, ended, client } = await cluster({ defer, folder }, [
      agent([], [], { model, retry: { attempts: 5, delay: 1 } }),
    ]);
    const [first] = await launch(1);
    await probing.opened;
    const others = await launch(20);
    await expect.poll(async () => (await client.runs.list({ status: 'waiting' })).runs).toHaveLength(20);
    expect(await client.runs.get(others[0].id)).toMatchObject({
      waitingFor: ['breaker'],
      needsPerson: false,
      usage: { calls: 0 },
    });
    expect(provider.requests).toHaveLength(8);

    recovered.open(chatCompletion('Hi.'));
    for (const { id } of [first, ...others]) expect((await ended(id)).output).toBe('Hi.');
    expect(provider.requests).toHaveLength(28);
  });

  test("a rate limit holds every run's calls on that account until its time is up", async ({
    defer,
    folder,
    expect,
  }) => {
    const times = [];
    const vendor = await startVendor(() => (times.push(Date.now()) === 1 ? [429, { 'retry-after': '2' }] : 'ok'));
    const { launch, ended, client } = await cluster({ defer, folder }, [
      agent(vendorTool(vendor, { externalPrincipal: 'vendor-prod' })),
    ]);
    const [first] = await launch(1);
    await client.runs.wait(first.id, { until: ({ usage }) => usage.errors === 1 });
    for (const { id } of [first, ...(await launch(5))]) expect((await ended(id)).status).toBe('completed');
    expect(times[1] - times[0]).toBeGreaterThanOrEqual(2000);
    expect(vendor.effects).toHaveLength(6);
  });

  test.for([
    ['an account', { accounts: { 'vendor-prod': { concurrency: 2 } } }],
    ['a tenant', { tenants: { '*': { concurrency: 2 } } }],
  ])(
    'the calls of %s are capped, and a revoked run does not keep its turn',
    async ([, limits], { defer, folder, expect }) => {
      const release = latch();
      let [open, most] = [0, 0];
      const vendor = await startVendor(async () => {
        most = Math.max(most, ++open);
        await release.opened;
        open--;
        return 'ok';
      });
      const agents = [agent(vendorTool(vendor, { externalPrincipal: 'vendor-prod' }), [pay(1), report])];
      const { launch, ended, client, operations } = await cluster({ defer, folder }, { agents, ...limits });
      const runs = await launch(2);
      await expect.poll(() => open).toBe(2);
      const queued = await launch(8);
      const isQueued = async ({ id }) => (await operations(id)).at(-1)?.queued === 'concurrency';
      await expect.poll(async () => (await Promise.all(queued.map(isQueued))).every(Boolean)).toBe(true);
      for (const { id } of queued.splice(0, 3)) await client.runs.revoke(id);
      release.open();
      for (const { id } of [...runs, ...queued]) expect((await ended(id)).status).toBe('completed');
      expect([most, vendor.effects.length]).toEqual([2, 7]);
    },
  );
});

test('one request that always fails spends its attempts, and opens no breaker', async ({ start, expect }) => {
  const provider = await startProvider(() => [500, { error: { message: 'Cannot handle this prompt.' } }]);
  const model = createOpenAICompatible({ name: 'local', ...provider })('m');
  const runtime = await start(agent([], [], { model, retry: { attempts: 6, delay: 1 } }));
  const { id, status } = await runtime.run('agent', 'Go.');
  expect([status, provider.requests.length, await runtime.events(id, 'call.queued')]).toEqual(['failed', 6, []]);
});

test('a run is woken if a delivery that Temporal has given up takes its turn in a queue', async ({ start, expect }) => {
  const [holder, ahead, givenUp] = [latch(), latch(), latch()];
  const vendor = await startVendor(() => holder.opened.then(() => 'ok'));
  const asked = [0, 0, 0];
  const approval = async ({ amount }) => {
    const times = ++asked[amount];
    await (amount === 1 && times === 2 ? ahead.opened : amount === 2 && times === 1 && givenUp.opened);
    return 'none';
  };
  const tool = vendorTool(vendor, { approval, externalPrincipal: 'vendor-prod' });
  const runtime = await start(agent(tool, [({ input }) => pay(Number(input)), report]), {
    config: { accounts: { 'vendor-prod': { concurrency: 1 } } },
  });
  const launch = async (input) => (await runtime.client.runs.launch({ agent: 'agent', input })).id;
  const toolOf = (id) => expect.poll(async () => (await runtime.tools(id))[0]);
  await toolOf(await launch('0')).toMatchObject({ status: 'calling' });
  await toolOf(await launch('1')).toMatchObject({ queued: 'concurrency' });
  const workflowId = await launch('2');
  await expect.poll(() => asked[2]).toBe(1);
  const { client } = runtime.temporal;
  const [{ activityId }] = (await client.workflow.getHandle(workflowId).describe()).raw.pendingActivities;
  await client.activity.fail({ workflowId, activityId }, new Error('Given up.'));
  await toolOf(workflowId).toMatchObject({ queued: 'concurrency' });

  holder.open();
  await expect.poll(() => asked[1]).toBe(2);
  givenUp.open();
  await toolOf(workflowId).toMatchObject({ status: 'succeeded' });
  ahead.open();
  await expect.poll(async () => (await runtime.client.runs.list({ status: 'completed' })).runs).toHaveLength(3);
  expect(vendor.effects).toHaveLength(3);
});

test('messages that wait their turn each end the streaks of the one before', async ({ start, expect }) => {
  const go = latch();
  const script = ({ results }) => go.opened.then(() => (results.length > 0 ? 'Answer.' : pay(1)));
  const { client } = await start(agent(reading(), script, { conversation: true }));
  const { id } = await client.runs.launch({ agent: 'agent', input: 'Question 0' });
  for (let number = 1; number < 8; number++) await client.runs.send(id, `Question ${number}`);
  await client.runs.close(id);
  go.open();
  expect(await client.runs.wait(id)).toMatchObject({ status: 'completed' });
});
