import { z } from 'zod';
import { agent, latch, onBothStores, pay, report, test } from '../support/runtime.js';
import { startVendor, vendorTool } from '../support/vendor.js';

const task = (tool) => ({ tool, args: { task: 'Go.' } });
const passOn = ({ results }) => results[0];

onBothStores('a tree of runs', (database) => {
  test("has one inbox: a grandchild's request survives a restart, and its result reaches the root", async ({
    start,
    expect,
  }) => {
    const vendor = await startVendor();
    const grandchild = agent(vendorTool(vendor, { approval: 'call' }), [pay(1), report], { name: 'grandchild' });
    const child = agent([], [task('grandchild'), passOn], { name: 'child', agents: [grandchild] });
    const top = agent([], [task('child'), passOn], { agents: [child] });
    const options = { databaseUrl: await database() };
    const before = await start(top, options);
    const { id, waitingFor } = await before.run('agent', 'Go.', { work: 'T-1' });
    expect(waitingFor).toEqual(['approval']);
    await before.stop();

    const after = await start(top, options);
    const [request] = await after.pending(id);
    expect(request).toMatchObject({ agent: 'grandchild', rootId: id, work: 'T-1' });
    await after.approve(request);
    expect(await after.ended(id)).toMatchObject({ output: '[{"id":1}]', usage: { steps: 3 }, spent: { steps: 9 } });
    expect(vendor.effects).toHaveLength(1);

    const [{ data: started }] = await after.events(id, 'child.started');
    const [sender, receiver] = [
      { runId: id, agent: 'agent' },
      { runId: started.childId, agent: 'child' },
    ];
    expect(started.message).toEqual({ sender, receiver, task: started.operationId, trust: 'untrusted' });
    expect((await after.events(id, 'child.finished'))[0].data.message).toMatchObject({
      sender: receiver,
      receiver: sender,
      trust: 'untrusted',
    });
    expect(
      (await after.temporal.client.workflow.getHandle(started.childId).describe()).parentExecution.workflowId,
    ).toBe(id);
    expect(await after.client.verify()).toMatchObject({ ok: true, runs: 3 });
  });

  test("is stopped by a revoke during back-off, which lists its child's open call", async ({ start, expect }) => {
    const arrived = latch();
    const vendor = await startVendor(({ body }) =>
      body.amount === 1 ? [429, { 'retry-after': '3600' }] : (arrived.open() ?? latch().opened),
    );
    const child = agent(vendorTool(vendor, { idempotent: true }), [pay(2), pay(3), report], { name: 'child' });
    const runtime = await start(agent(vendorTool(vendor), [[pay(1), task('child')], report], { agents: [child] }), {
      databaseUrl: await database(),
    });
    const { id } = await runtime.client.runs.launch({ agent: 'agent', input: 'Go.' });
    await Promise.all([arrived.opened, runtime.client.runs.wait(id, { until: ({ usage }) => usage.errors === 1 })]);
    const { inFlight } = await runtime.client.runs.revoke(id);
    const { runs } = await runtime.client.runs.list();
    expect(runs.map(({ status }) => status)).toEqual(['revoked', 'revoked']);
    expect(inFlight).toEqual([vendor.requests.find(({ body }) => body.amount === 2).callId]);
    await Promise.all(runs.map((run) => runtime.temporal.client.workflow.getHandle(run.id).result()));
    expect(vendor.requests).toHaveLength(2);
    await runtime.replay(runs.map((run) => run.id));
  });
});

test("a child has its own tools and the context that its schema keeps, and none of its parent's approvals", async ({
  start,
  expect,
}) => {
  const shared = vendorTool({}, { effect: 'reversible', approval: 'run', run: (_, { context }) => context });
  const secret = vendorTool({}, { name: 'secret' });
  const child = agent(shared, [[pay(2), { tool: 'secret' }], report], {
    name: 'child',
    context: z.object({ customer: z.string() }),
  });
  const runtime = await start(agent([shared, secret], [pay(1), task('child'), passOn], { agents: [child] }));
  await expect(runtime.run('child', 'Go.')).rejects.toThrow(/no agent "child"/);
  const { id } = await runtime.run('agent', 'Go.', { context: { customer: 'c_9', card: '4242' } });
  await runtime.approve((await runtime.pending(id))[0]);
  await runtime.waitingFor(id, 'approval');
  const [request] = await runtime.pending(id);
  expect(request.agent).toBe('child');
  await runtime.approve(request);
  expect(JSON.parse((await runtime.ended(id)).output)).toEqual([
    { customer: 'c_9' },
    expect.stringMatching(/no tool named "secret"/),
  ]);
});

test('a child that fails or is stopped is an error that its parent reads', async ({ start, expect }) => {
  const agents = [
    agent([], [], { name: 'broken' }),
    agent(vendorTool({}, { approval: 'call' }), [pay(1)], { name: 'stopped' }),
  ];
  const runtime = await start(agent([], [[task('broken'), task('stopped')], report], { agents }));
  const { id } = await runtime.run('agent', 'Go.');
  await runtime.client.runs.revoke((await runtime.pending(id))[0].runId, { reason: 'Not this one.' });
  expect(JSON.parse((await runtime.ended(id)).output)).toEqual([
    expect.stringMatching(/^The agent broken failed. The script/),
    'The agent stopped was stopped. Not this one.',
  ]);
});

test('an agent that delegates to itself stops at the depth limit', async ({ start, expect }) => {
  const recursive = agent([], [task('agent'), passOn], { agents: [] });
  recursive.agents.push(recursive);
  const runtime = await start(recursive);
  expect((await runtime.run('agent', 'Go.')).output).toMatch(/nest at most 8 deep/);
});

test('an admin revokes by agent, initiator or work', async ({ start, expect }) => {
  const waits = (name) => agent(vendorTool({}, { approval: 'call' }), [pay(1)], { name });
  const runtime = await start([waits('a'), waits('b')]);
  const platform = await runtime.clientOf('platform');
  const launch = async (client, name, work) => (await client.runs.launch({ agent: name, input: 'Go.', work })).id;
  const ids = [
    await launch(runtime.client, 'a', 'T-1'),
    await launch(platform, 'a'),
    await launch(runtime.client, 'b'),
    await launch(runtime.client, 'a'),
  ];
  await expect(platform.runs.revokeAll({ agent: 'a' })).rejects.toMatchObject({ code: 'forbidden' });
  await expect(runtime.client.runs.revokeAll({})).rejects.toMatchObject({ code: 'invalid' });
  for (const [index, filter] of [{ work: 'T-1' }, { initiator: 'platform' }, { agent: 'b' }].entries()) {
    expect((await runtime.client.runs.revokeAll(filter)).revoked).toEqual([ids[index]]);
  }
  expect((await runtime.client.runs.get(ids[3])).endedAt).toBeNull();
});

test("a parent's clock stands still while it only waits for a person, itself or through a child", async ({
  start,
  expect,
}) => {
  const agents = [
    agent([], ['Done.'], { name: 'quick' }),
    agent(vendorTool({}, { approval: 'call' }), [pay(1)], { name: 'asking' }),
  ];
  const runtime = await start(agent([], [[task('quick'), task('asking')]], { agents }));
  const { id } = await runtime.run('agent', 'Go.');
  await runtime.client.runs.wait(id, { until: ({ needsPerson }) => needsPerson });
  await expect.poll(() => runtime.events(id, 'child.finished')).toHaveLength(1);
  const { usage } = await runtime.client.runs.get(id);
  expect((await runtime.client.runs.revoke(id)).usage.timeMs).toBe(usage.timeMs);
});

test('a running child is rejoined after a deploy has made a tool of its agent', async ({ start, expect }) => {
  const child = agent(vendorTool({}, { approval: 'call', run: () => 'paid' }), [pay(1), passOn], { name: 'child' });
  const script = [task('child'), passOn];
  const before = await start(agent([], script, { agents: [child] }));
  const { id } = await before.run('agent', 'Go.');
  await before.stop();
  const tool = vendorTool({}, { name: 'child', input: z.object({ task: z.string() }), run: () => 'the tool ran' });
  const after = await start([agent(tool, script), child]);
  await after.approve((await after.pending(id))[0]);
  expect((await after.ended(id)).output).toBe('paid');
});
