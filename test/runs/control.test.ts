import { once } from 'node:events';
import { startCluster } from '../support/cluster.js';
import { agent, latch, onBothStores, pay, report, test } from '../support/runtime.js';
import { startVendor, vendorTool } from '../support/vendor.js';

onBothStores('a revoke', (database) => {
  test('aborts a call on another worker, lists it, and leaves its doubt open', async ({ defer, folder, expect }) => {
    const arrived = latch();
    const vendor = await startVendor(() => arrived.open() ?? latch().opened);
    const cluster = await startCluster(
      { defer, folder },
      [agent(vendorTool(vendor, { idempotent: true }))],
      await database(),
    );
    await cluster.addWorker();
    const { id } = await cluster.client.runs.launch({ agent: 'agent', input: 'Go.' });
    await arrived.opened;
    expect(await cluster.client.runs.revoke(id, { reason: 'Wrong ticket.' })).toMatchObject({
      status: 'revoked',
      error: 'Wrong ticket.',
    });
    expect(await cluster.temporal.client.workflow.getHandle(id).result()).toMatchObject({ status: 'revoked' });
    expect(await cluster.events(id, 'run.revoked')).toMatchObject([
      { data: { authenticated: true, inFlight: [vendor.requests[0].callId] } },
    ]);
    expect(await cluster.tools(id)).toMatchObject([{ status: 'unknown', calls: [{ error: { category: 'aborted' } }] }]);
    expect(vendor.requests).toHaveLength(1);
  });

  test('ends a back-off, and cancels requests for approval', async ({ start, expect }) => {
    const vendor = await startVendor([429, { 'retry-after': '3600' }]);
    const tool = vendorTool(vendor, { approval: ({ amount }) => (amount === 1 ? 'none' : 'call') });
    const runtime = await start(agent(tool, [[pay(1), pay(2)], report]), { databaseUrl: await database() });
    const { id } = await runtime.run('agent', 'Go.');
    await runtime.client.runs.wait(id, { until: ({ usage }) => usage.errors === 1 });
    const [approval] = await runtime.pending(id);
    await runtime.client.runs.revoke(id);
    await runtime.client.runs.revoke(id);
    await expect(runtime.approve(approval)).rejects.toMatchObject({ code: 'conflict' });
    await runtime.temporal.client.workflow.getHandle(id).result();
    expect(await runtime.pending(id)).toEqual([]);
    expect((await runtime.tools(id)).map(({ status }) => status)).toEqual(['abandoned', 'abandoned']);
    expect(vendor.requests).toHaveLength(1);
  });
});

test('the gate itself refuses a call after a revoke, and records the attempt', async ({ start, expect }) => {
  const [ruling, revoked] = [latch(), latch()];
  const vendor = await startVendor();
  const runtime = await start(agent(vendorTool(vendor, { approval: () => ruling.open() ?? revoked.opened })));
  const { id } = await runtime.client.runs.launch({ agent: 'agent', input: 'Go.' });
  await ruling.opened;
  await runtime.client.runs.revoke(id);
  revoked.open('none');
  await runtime.temporal.client.workflow.getHandle(id).result();
  expect(await runtime.events(id, 'call.denied')).toMatchObject([{ data: { reason: 'revoked', name: 'pay' } }]);
  expect(vendor.requests).toEqual([]);
});

test.concurrent.for([
  ['signal', (handle) => handle.signal('revoke'), 'COMPLETED'],
  ['cancel', (handle) => handle.cancel(), 'CANCELLED'],
  ['terminate', (handle) => handle.terminate(), 'TERMINATED'],
])("a %s with Temporal's own tools ends the run in the journal too", async ([via, stop, closed], { start, expect }) => {
  const [called, aborted] = [latch(), latch()];
  const run = (_, { signal }) => called.open() ?? once(signal, 'abort').then(aborted.open);
  const runtime = await start(agent(vendorTool({}, { run })));
  const { id } = await runtime.client.runs.launch({ agent: 'agent', input: 'Go.' });
  const handle = runtime.temporal.client.workflow.getHandle(id);
  await called.opened;
  await stop(handle);
  await aborted.opened;
  await expect.poll(() => runtime.events(id, 'history.archived')).toHaveLength(1);
  expect(await runtime.events(id, 'run.revoked')).toMatchObject([
    { actor: { kind: 'unauthenticated' }, data: { via, authenticated: false } },
  ]);
  expect((await handle.describe()).status.name).toBe(closed);
  expect(await runtime.events(id, 'call.prepared')).toHaveLength(2);
});

test('a reset to the start repeats no write, and does not end the run', async ({ start, expect }) => {
  const vendor = await startVendor();
  const tool = vendorTool(vendor, { approval: ({ amount }) => (amount === 3 ? 'call' : 'none') });
  const runtime = await start(agent(tool, [[pay(1), pay(2)], pay(3), report]));
  const { id } = await runtime.run('agent', 'Go.');
  const { client } = runtime.temporal;
  const { events } = await client.workflow.getHandle(id).fetchHistory();
  await client.workflowService.resetWorkflowExecution({
    namespace: 'default',
    workflowExecution: { workflowId: id },
    workflowTaskFinishEventId: events.find((event) => event.workflowTaskCompletedEventAttributes).eventId,
    requestId: id,
  });
  await expect.poll(() => runtime.events(id, 'history.archived')).toHaveLength(1);
  await runtime.approve((await runtime.pending(id))[0]);
  expect((await runtime.ended(id)).status).toBe('completed');
  expect(vendor.effects.map(({ amount }) => amount).sort()).toEqual([1, 2, 3]);
});

onBothStores('a budget', (database) => {
  test('of steps holds across parallel calls, and a person can raise it', async ({ start, expect }) => {
    const vendor = await startVendor();
    const payer = agent(vendorTool(vendor), [[1, 2, 3, 4, 5].map(pay), report], { budget: { steps: 3 } });
    const runtime = await start(payer, { databaseUrl: await database() });
    const run = await runtime.run('agent', 'Go.');
    expect(run).toMatchObject({
      waitingFor: ['budget'],
      pause: expect.stringMatching(/steps budget is 3. Spent: 3/),
    });
    await expect.poll(() => vendor.effects).toHaveLength(2);
    await expect(runtime.client.runs.resume(run.id)).rejects.toMatchObject({ code: 'conflict' });
    await runtime.client.runs.resume(run.id, { budget: { steps: 7 }, reason: 'Five are due.' });
    expect(await runtime.ended(run.id)).toMatchObject({ status: 'completed', usage: { steps: 7 } });
    expect(vendor.effects).toHaveLength(5);
  });
});

test('the time budget pauses a run, and does not count its wait for a person', async ({ start, expect }) => {
  const slow = vendorTool({}, { approval: 'call', run: () => new Promise((resolve) => setTimeout(resolve, 50)) });
  const runtime = await start(agent(slow));
  const { id, usage } = await runtime.run('agent', 'Go.');
  const limited = await runtime.client.runs.resume(id, { budget: { time: usage.timeMs + 40 } });
  await runtime.approve((await runtime.pending(id))[0]);
  expect(limited.usage.timeMs).toBe(usage.timeMs);
  expect((await runtime.waitingFor(id, 'budget')).pause).toMatch(/time budget/);
  await runtime.client.runs.resume(id, { budget: { time: '1h' } });
  expect((await runtime.ended(id)).status).toBe('completed');
});

test('stopping a worker lets an open write finish', async ({ start, expect }) => {
  const [arrived, answer] = [latch(), latch()];
  const vendor = await startVendor(() => arrived.open() ?? answer.opened);
  const before = await start(agent(vendorTool(vendor)));
  const { id } = await before.client.runs.launch({ agent: 'agent', input: 'Go.' });
  await arrived.opened;
  const stopping = before.stop();
  expect((await before.client.runs.get(id)).status).toBe('running');
  answer.open('ok');
  await stopping;
  const after = await start(agent(vendorTool(vendor)));
  expect(await after.client.runs.wait(id)).toMatchObject({ status: 'completed', output: '[{"id":1}]' });
});
