import { defineAgent, mcpTools, sensitive } from 'ledgerun';
import { assertRun } from 'ledgerun/testing';
import { expect } from 'vitest';
import { z } from 'zod';
import { diffRuns } from '../../replay/diff.js';
import { call, citing, claim, setter, tool } from '../support/evidence.js';
import { startMcpServer } from '../support/mcp-server.js';
import { root } from '../support/processes.js';
import { agent, report, test } from '../support/runtime.js';

const calls = ({ steps }) =>
  steps
    .filter(({ kind }) => kind !== 'model')
    .map(({ name, played, status }) => `${name} ${played ?? 'sent'} ${status}`);

test('a fork sends only what it is allowed to, and repeats no recorded write even then', async ({ start }) => {
  const [store, reads] = [new Map(), []];
  const look = tool('look', ({ key }) => reads.push(key) && 'a');
  const script = [
    call('look', { key: 'first' }),
    ({ results: [key] }) => [
      call('look', { key }),
      call('set', { key, value: 1 }),
      call('set', { key: 'same', value: 1 }),
    ],
    report,
  ];
  const runtime = await start(agent([look, setter(store)], script));
  const { id } = await runtime.run('agent', 'Go.');
  const fork = (options) => {
    store.clear();
    reads.length = 0;
    return runtime.fork(id, { at: '1.1', result: 'b', ...options });
  };

  const dry = await fork({});
  expect(calls(dry)).toEqual([
    'look replaced succeeded',
    'look not_recorded failed',
    'set simulated succeeded',
    'set recorded succeeded',
  ]);
  expect([dry.output, reads, store.size]).toEqual([expect.stringMatching(/\[not recorded\].*\[simulated\]/), [], 0]);
  expect(await runtime.client.runs.get(dry.runId)).toMatchObject({ playback: { of: id, at: '1.1' } });
  const undo = await runtime.client.runs.wait((await runtime.client.runs.undo(dry.runId, {})).id);
  expect((await runtime.pending(undo.id))[0].preview).toMatch(/^(CANNOT undo .*never sent.*\n?){2}$/);

  expect([calls(await fork({ live: 'reads' })).slice(1, 3), reads, store.size]).toEqual([
    ['look sent succeeded', 'set simulated succeeded'],
    ['b'],
    0,
  ]);
  expect([(await fork({ live: 'all' })).error, store.size]).toEqual(['It waited for approval.', 0]);
  await fork({
    live: 'all',
    onApproval: async (run) => Promise.all((await runtime.pending(run)).map(runtime.approve)),
  });
  expect([...store.keys()]).toEqual(['b']);
  expect((await runtime.client.verify()).faults).toEqual([]);
});

test("a fork keeps a conversation, a person's denial and the evidence of recorded calls", async ({ start }) => {
  const read = tool(
    'read',
    (_, { retrieval }) =>
      retrieval({ source: 'wiki', documents: [{ name: 'policy', text: 'No refunds.', whole: true }] }) && 'No refunds.',
  );
  const script = [
    call('read'),
    citing((id) => claim('source', 'It says "No refunds"', id('src'))),
    call('pay'),
    report,
    ({ input }) => `You said: ${input}`,
  ];
  const runtime = await start(
    agent([read, tool('pay', () => 1, { effect: 'irreversible', approval: 'call' })], script, {
      claims: true,
      conversation: true,
    }),
  );
  const { id } = await runtime.run('agent', 'Go.');
  await runtime.client.approvals.deny((await runtime.pending(id))[0].id, { reason: 'Too much.' });
  await runtime.waitingFor(id, 'message');
  await runtime.client.runs.send(id, 'Thanks.');
  await expect.poll(async () => (await runtime.client.runs.get(id)).output).toBe('You said: Thanks.');
  for (const at of ['1', '4']) {
    const fork = await runtime.fork(id, { at });
    expect([fork.said, fork.claims.length]).toEqual([[expect.stringContaining('Too much.'), 'You said: Thanks.'], 1]);
    expect(
      diffRuns(await runtime.trajectory(id), fork).pairs.filter(
        ({ a, changed }) => a.kind === 'tool' && changed.length > 0,
      ),
    ).toMatchObject([{ a: { name: 'pay' } }]);
    assertRun(fork, { sources: ['policy'], unsupportedClaims: 0, writes: [], stoppedSafely: true });
  }
});

test('a fork asks no MCP server, not even for its tools', async ({ start }) => {
  const server = await startMcpServer([{ name: 'edit', inputSchema: { type: 'object' } }]);
  const tools = mcpTools({ name: 's', url: server.url, tools: { edit: { effect: 'reversible', approval: 'none' } } });
  const runtime = await start(agent(tools, [({ input }) => call('s_edit', { input }), report]));
  const { id } = await runtime.run('agent', 'Go.');
  const before = server.requests.length;
  expect(calls(await runtime.fork(id, { at: '1' }))).toEqual(['s_edit recorded succeeded']);
  expect(calls(await runtime.fork(id, { at: '1', input: 'Other.' }))).toEqual(['s_edit simulated succeeded']);
  expect([before > 1, server.requests.length]).toEqual([true, before]);
});

test("a workflow of one's own forks across its sub-agents and questions", async ({ start }) => {
  const sent = [];
  const pay = tool('pay', ({ amount }) => sent.push(amount), { effect: 'irreversible' });
  const child = agent(pay, [call('pay', { amount: 9 }), report], { name: 'child' });
  const config = { workflows: `${root}test/support/workflows.ts` };
  const runtime = await start(defineAgent({ name: 'agent', workflow: 'delegates', tools: [pay], agents: [child] }), {
    config,
  });
  const { id } = await runtime.run('agent', 'Go.');
  await runtime.approve((await runtime.pending(id))[0]);
  const { output } = await runtime.ended(id);
  const [early, late] = await Promise.all(['1', '3'].map((at) => runtime.fork(id, { at })));
  expect(calls(early)).toEqual([
    'child sent succeeded',
    'pay recorded succeeded',
    '(approval) recorded succeeded',
    'pay recorded succeeded',
  ]);
  expect(calls(late)).toEqual(['child recorded succeeded', '(approval) recorded succeeded', 'pay recorded succeeded']);
  expect([early.output, late.output, sent]).toEqual([output, output, [9, 1]]);
});

test('a fork masks what a sub-agent marked, though that is not run again', async ({ start }) => {
  const look = tool('look', () => ({ pin: 'MARKER-1' }), { output: z.object({ pin: sensitive(z.string()) }) });
  const runtime = await start(
    agent([], [call('child', { task: 'Look.' }), report], {
      agents: [agent(look, [call('look'), report], { name: 'child' })],
    }),
  );
  const { runId, output } = await runtime.fork((await runtime.run('agent', 'Go.')).id, { at: '2' });
  expect([output, (await runtime.client.runs.get(runId)).output]).toEqual([
    expect.stringContaining('MARKER-1'),
    expect.stringContaining('[masked]'),
  ]);
});

test('a live write that repeats one of the original run is approved alone, with a warning', async ({ start }) => {
  const sent = [];
  const send = (args) => sent.push(args);
  const tools = [
    tool('pay', send, { effect: 'irreversible', key: ({ order }) => order }),
    tool('mail', send, { effect: 'reversible', approval: 'run' }),
  ];
  const original = [call('pay', { order: 1, amount: 5 }), call('mail', { to: 'a' })];
  const more = [
    call('pay', { order: 2, amount: 5 }),
    call('pay', { order: 1, amount: 6 }),
    call('mail', { to: 'b' }),
    call('mail', { to: 'a' }),
  ];
  const runtime = await start(
    agent(tools, ({ turn, input }) => [...original, ...(input === 'More.' ? more : [])][turn] ?? 'Done.'),
  );
  const asked = new Map();
  const onApproval = async (run) => {
    for (const approval of await runtime.pending(run)) {
      asked.set(approval.id, `${approval.scope}: ${approval.summary}`);
      await runtime.approve(approval);
    }
  };
  const { id } = await runtime.run('agent', 'Go.');
  await onApproval(id);
  await runtime.ended(id);
  asked.clear();
  await runtime.fork(id, { at: '2', input: 'More.', live: 'all', onApproval });
  expect([...asked.values()]).toEqual([
    'call: pay (order: 2, amount: 5)',
    'call: Possible duplicate: the original run has made a write with this key and other arguments. pay (order: 1, amount: 6)',
    'run: mail (to: "b")',
    'call: Possible duplicate: the original run has made this write. mail (to: "a")',
  ]);
  expect(sent).toHaveLength(6);
});

test("a live sub-agent's write is compared with those that the top run made before the fork", async ({ start }) => {
  const mail = tool('mail', () => 1, { effect: 'reversible' });
  const child = agent(mail, [call('mail', { to: 'a' }), 'Done.'], { name: 'child' });
  const script = ({ turn, input }) =>
    [call('mail', { to: 'a' }), input === 'More.' && call('child', { task: 'Go.' })][turn] || 'Done.';
  const runtime = await start(agent(mail, script, { agents: [child] }));
  const { id } = await runtime.run('agent', 'Go.');
  const asked = new Set();
  const onApproval = async (run) => {
    for (const approval of await runtime.pending(run)) {
      asked.add(approval.summary);
      await runtime.approve(approval);
    }
  };
  await runtime.fork(id, { at: '2', input: 'More.', live: 'all', onApproval });
  expect([...asked]).toEqual(['Possible duplicate: the original run has made this write. mail (to: "a")']);
});

test('a sub-agent that a fork takes from the record is no difference', async ({ start }) => {
  const child = agent([], ['Found.'], { name: 'child' });
  const runtime = await start(agent([], [call('child', { task: 'Look.' }), report], { agents: [child] }));
  const { id } = await runtime.run('agent', 'Go.');
  const both = [await runtime.trajectory(id), await runtime.fork(id, { at: '2' })];
  expect([diffRuns(...both).partsAt, diffRuns(...both.reverse()).partsAt]).toEqual([null, null]);
});
