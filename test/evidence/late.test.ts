// A result that comes after its call's timeout, when people and other runs have gone on without it.
import { ToolError } from 'ledgerun';
import { call, setter, tool, undo } from '../support/evidence.js';
import { agent, latch, report, test } from '../support/runtime.js';

const script = [call('pay'), report];
const decline = () => Promise.reject(new ToolError('Card declined.'));

/** Its first call outlasts its timeout, and ends with `end` once `arrive` is called. */
function slow(fields = {}, end = () => 'Paid.') {
  const [late, sent] = [latch(), []];
  const run = (args) => (sent.push(args) > 1 ? 'Paid again.' : late.opened.then(end));
  const arrive = async (expect, runtime, { runId }, count = 1) => {
    late.open();
    await expect.poll(() => runtime.events(runId, 'call.late')).toHaveLength(count);
  };
  return { arrive, sent, pay: tool('pay', run, { effect: 'irreversible', timeout: 300, ...fields }) };
}

async function settle({ client, waitingFor }, id, outcome) {
  await waitingFor(id, 'settlement');
  const [write] = (await client.writes.list({ status: 'unknown' })).operations;
  return client.writes.settle(write.id, { outcome, reason: 'Looked.' });
}

test.concurrent('a keyed write whose success is disproved does not count as done', async ({ start, expect }) => {
  const { arrive, pay } = slow({ key: () => 'invoice' }, decline);
  const runtime = await start(agent(pay, script));
  const { id } = await runtime.run('agent', 'Go.', { work: 'T-1' });
  await arrive(expect, runtime, await settle(runtime, id, 'succeeded'));
  expect((await runtime.run('agent', 'Go.', { work: 'T-1' })).waitingFor).toEqual(['approval']);
});

test.concurrent.for([
  ['succeeded', decline],
  ['failed', undefined],
])('an undo lists a write that was wrongly settled as %s, and leaves it', async ([outcome, end], { start, expect }) => {
  const refunds = [];
  const { arrive, pay } = slow({ effect: 'reversible', undo: () => refunds.push(1) }, end);
  const runtime = await start(agent(pay, script));
  const { id } = await runtime.run('agent', 'Go.');
  await arrive(expect, runtime, await settle(runtime, id, outcome));
  await runtime.ended(id);
  const { left } = (await undo(runtime, id)).output;
  expect([refunds, left]).toMatchObject([[], [{ why: 'A late result contradicts how it was settled.' }]]);
});

test.concurrent('one that comes after an erasure still keeps the write from being repeated', async ({
  start,
  expect,
}) => {
  const { arrive, sent, pay } = slow({ key: () => 'invoice' });
  const runtime = await start(agent(pay, script));
  const { id } = await runtime.run('agent', 'Go.', { work: 'T-1' });
  const write = await settle(runtime, id, 'failed');
  await runtime.ended(id);
  expect((await runtime.client.erase({ run: id })).runs).toMatchObject([{ blocked: null }]);
  await arrive(expect, runtime, write);
  const { waitingFor } = await runtime.run('agent', 'Go.', { work: 'T-1' });
  expect([waitingFor, sent.length, (await runtime.client.verify()).ok]).toEqual([['approval'], 1, true]);
});

test.concurrent("a grandchild's holds back a critical run that has had its answer", async ({ start, expect }) => {
  const [{ arrive, pay }, last] = [slow(), latch()];
  const delegate = (name) => call(name, { task: 'Go.' });
  const agents = [
    agent([], [delegate('payer'), report], { name: 'child', agents: [agent(pay, script, { name: 'payer' })] }),
  ];
  const steps = [delegate('child'), call('wait'), 'Done.'];
  const runtime = await start(
    agent(
      tool('wait', () => last.opened),
      steps,
      { agents, critical: true },
    ),
  );
  const { id } = await runtime.run('agent', 'Go.');
  const write = await settle(runtime, id, 'failed');
  await expect.poll(() => runtime.events(id, 'child.finished')).toHaveLength(1);
  await arrive(expect, runtime, write);
  last.open();
  expect((await runtime.client.runs.wait(id)).waitingFor).toEqual(['breaker']);

  await runtime.client.runs.except(write.runId, { for: `${write.id}.contradicted`, reason: 'Refunded.' });
  expect((await runtime.ended(id)).status).toBe('completed');
});

test.concurrent('a success cancels the request that its retry has made', async ({ start, expect }) => {
  const [store, late, last] = [new Map(), latch(), latch()];
  const set = setter(store, {
    ...{ idempotent: true, retry: { delay: 1 }, timeout: 300, approval: 'call' },
    mutation: { target: () => 'file', observe: () => store.get('file') },
    run: () => store.set('file', 'new') && late.opened,
  });
  const runtime = await start(agent([set, tool('wait', () => last.opened)], [call('set'), call('wait'), 'Done.']));
  const { id } = await runtime.run('agent', 'Go.');
  await runtime.approve((await runtime.pending(id))[0]);
  await expect.poll(() => runtime.pending(id)).toMatchObject([{ askedAgain: expect.any(String) }]);
  const [request] = await runtime.pending(id);
  late.open();
  await expect.poll(() => runtime.tools(id)).toMatchObject([{ status: 'succeeded' }, { status: 'calling' }]);
  const { approvals } = await runtime.client.approvals.list({ run: id, status: 'cancelled' });
  const denial = await runtime.client.approvals.deny(request.id, { reason: 'No.' }).catch((error) => error.message);
  last.open();
  expect([approvals, denial]).toMatchObject([[{ id: request.id }], expect.stringMatching(/attempt has succeeded/)]);
});

test.concurrent("a disproved write's artifact does not complete a task", async ({ start, expect }) => {
  const late = latch();
  const run = (_, context) => context.artifact({ name: 'out', content: 'x' }) && late.opened.then(decline);
  const save = tool('pay', run, { effect: 'reversible', timeout: 300 });
  const runtime = await start(agent(save, script, { tasks: [{ name: 'write', artifacts: ['out'] }] }));
  const { id } = await runtime.run('agent', 'Go.');
  await settle(runtime, id, 'succeeded');
  await runtime.ended(id);
  late.open();
  await expect.poll(() => runtime.events(id, 'call.late')).toHaveLength(1);
  expect((await runtime.client.runs.report(id)).tasks).toMatchObject([{ status: 'open' }]);
});

test.concurrent("a fork's live repeat of a write that was wrongly settled as failed is flagged", async ({
  start,
  expect,
}) => {
  const { arrive, pay } = slow({ key: () => 'invoice' });
  const replies = ({ turn, input }) => (turn < (input === 'Twice.' ? 2 : 1) ? call('pay') : 'Done.');
  const runtime = await start(agent(pay, replies));
  const { id } = await runtime.run('agent', 'Go.');
  await arrive(expect, runtime, await settle(runtime, id, 'failed'));
  await runtime.ended(id);
  const asked = [];
  const onApproval = async (run) => {
    asked.push(...(await runtime.pending(run)));
    await runtime.approve(asked.at(-1));
  };
  await runtime.fork(id, { at: '2', input: 'Twice.', live: 'all', onApproval });
  expect(asked).toMatchObject([{ summary: expect.stringMatching(/^Possible duplicate/) }]);
});

test.concurrent('an undo whose success is disproved can be made again', async ({ start, expect }) => {
  const { arrive, sent, pay: refund } = slow({}, decline);
  const pay = tool('pay', () => 'Paid.', { effect: 'reversible', timeout: 300, undo: refund.run });
  const runtime = await start(agent(pay, script));
  const { id } = await runtime.run('agent', 'Go.');
  const write = await settle(runtime, (await undo(runtime, id)).id, 'succeeded');
  await runtime.ended(write.runId);
  await arrive(expect, runtime, write);
  await expect.poll(async () => (await runtime.client.runs.report(id)).effects).toMatchObject([{ undoneBy: null }]);
  const again = await runtime.client.runs.wait((await runtime.client.runs.undo(id)).id);
  await runtime.approve((await runtime.pending(again.id))[0]);
  await expect.poll(() => runtime.pending(again.id)).toMatchObject([{ earlier: { operationId: write.id } }]);
  await runtime.approve((await runtime.pending(again.id))[0]);
  expect([(await runtime.ended(again.id)).status, sent.length]).toEqual(['completed', 2]);
});

test.concurrent("an exception for a sub-agent's gap does not cover its next", async ({ start, expect }) => {
  const [first, second, last] = [slow(), slow({ name: 'refund' }), latch()];
  const agents = [agent([first.pay, second.pay], [call('pay'), call('refund'), 'Done.'], { name: 'child' })];
  const steps = [call('child', { task: 'Go.' }), call('wait'), 'Done.'];
  const runtime = await start(
    agent(
      tool('wait', () => last.opened),
      steps,
      { agents, critical: true },
    ),
  );
  const { id } = await runtime.run('agent', 'Go.');
  const write = await settle(runtime, id, 'failed');
  await expect.poll(() => runtime.tools(write.runId)).toMatchObject([{}, { status: 'unknown' }]);
  await settle(runtime, id, 'failed');
  await expect.poll(() => runtime.events(id, 'child.finished')).toHaveLength(1);
  await first.arrive(expect, runtime, write);
  const gap = (await runtime.client.runs.report(id)).gaps.find(({ kind }) => kind === 'sub_agent');
  await runtime.client.runs.except(id, { for: gap.id, reason: 'The payment was returned.' });
  await second.arrive(expect, runtime, write, 2);
  last.open();
  expect((await runtime.client.runs.wait(id)).waitingFor).toEqual(['breaker']);
});
