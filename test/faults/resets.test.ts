// A reset workflow need not hear the wakes of its abandoned branch, nor ask again for what that has begun.
import proto from '@temporalio/proto';
import { defineAgent, ToolError } from 'ledgerun';
import { call, setter, tool } from '../support/evidence.js';
import { archived } from '../support/exports.js';
import { root } from '../support/processes.js';
import { agent, latch, test } from '../support/runtime.js';

const config = { workflows: `${root}test/support/workflows.ts` };
const { RESET_REAPPLY_EXCLUDE_TYPE_SIGNAL } = proto.temporal.api.enums.v1.ResetReapplyExcludeType;
const handleOf = ({ temporal }, id) => temporal.client.workflow.getHandle(id);

async function tasksOf(runtime, id) {
  const { events } = await handleOf(runtime, id).fetchHistory();
  return events.filter((event) => event.workflowTaskCompletedEventAttributes).map(({ eventId }) => eventId);
}

async function reset(runtime, id, task?) {
  await runtime.temporal.client.workflowService.resetWorkflowExecution({
    namespace: 'default',
    workflowExecution: { workflowId: id },
    workflowTaskFinishEventId: task ?? (await tasksOf(runtime, id))[0],
    resetReapplyExcludeTypes: [RESET_REAPPLY_EXCLUDE_TYPE_SIGNAL],
    requestId: crypto.randomUUID(),
  });
}

/** Launches the workflow that makes the call which a signal names. */
async function told(expect, runtime, args, work?) {
  const { id } = await runtime.client.runs.launch({ agent: 'agent', input: 'Go.', work });
  await expect
    .poll(() =>
      handleOf(runtime, id)
        .signal('set', args)
        .then(() => true),
    )
    .toBe(true);
  return id;
}

const waitsOf = (expect, { client }, id) =>
  expect.poll(async () => (await client.runs.get(id)).waitingFor, { timeout: 80_000, interval: 250 });
const obeying = (start, set) => start(defineAgent({ name: 'agent', workflow: 'obeys', tools: [set] }), { config });

test.concurrent('a run that is reset to a wait for a settlement learns that it was made', async ({ start, expect }) => {
  const last = latch();
  const tools = [
    tool('pay', () => Promise.reject(new Error('Reset.')), { effect: 'irreversible' }),
    tool('wait', () => last.opened),
  ];
  const runtime = await start(agent(tools, [call('pay'), call('wait'), 'Done.']));
  const { id } = await runtime.run('agent', 'Go.');
  // The start, the model's reply, and the unknown outcome.
  await expect.poll(() => tasksOf(runtime, id)).toHaveLength(3);
  await runtime.client.writes.settle((await runtime.tools(id))[0].id, { outcome: 'failed', reason: 'Looked.' });
  await expect.poll(() => runtime.tools(id)).toHaveLength(2);
  await reset(runtime, id, (await tasksOf(runtime, id))[2]);
  last.open();
  expect((await runtime.ended(id)).status).toBe('completed');
});

test.concurrent('a write that nothing asks for again gives up its place in a queue', async ({ start, expect }) => {
  const done = latch();
  const runtime = await obeying(start, setter(new Map(), { run: () => done.opened }));
  const ids = [];
  for (const state of [{ status: 'calling' }, { queued: 'target' }, { queued: 'target' }]) {
    ids.push(await told(expect, runtime, { key: 'file' }));
    await expect.poll(() => runtime.tools(ids.at(-1))).toMatchObject([state]);
  }
  await expect.poll(() => tasksOf(runtime, ids[1])).not.toEqual([]);
  await reset(runtime, ids[1]);
  await archived(expect, runtime, ids[1]);
  done.open();
  expect((await runtime.ended(ids[2])).status).toBe('completed');
});

test.concurrent.for([
  ['that was refused', () => new ToolError('Busy.', { retry: true }), { status: 'denied' }, { status: 'succeeded' }],
  ['in doubt', () => new Error('Reset.'), { status: 'unknown' }, { queued: 'write_unknown' }],
])('a write %s that nothing retries does not hold its key', async ([, errorOf, first, second], { start, expect }) => {
  const run = ({ value }) => (value === 'first' ? Promise.reject(errorOf()) : 'Set.');
  const fields = { effect: 'reversible', key: () => 'file', idempotent: true, retry: { delay: '10s' } };
  const runtime = await obeying(start, tool('set', run, fields));
  const id = await told(expect, runtime, { value: 'first' });
  await expect.poll(() => runtime.tools(id)).toMatchObject([{ status: 'retrying' }]);
  await reset(runtime, id);
  await handleOf(runtime, id).signal('set', { value: 'second' });
  await expect.poll(() => runtime.tools(id), { timeout: 80_000, interval: 250 }).toMatchObject([first, second]);
});

test.concurrent('a run no longer waits for a settlement that its abandoned branch did', async ({ start, expect }) => {
  const runtime = await obeying(
    start,
    tool('set', () => Promise.reject(new Error('Reset.')), { effect: 'reversible', key: () => 'file' }),
  );
  await runtime.waitingFor(await told(expect, runtime, {}, 'T-1'), 'settlement');
  const id = await told(expect, runtime, {}, 'T-1');
  await runtime.waitingFor(id, 'settlement');
  await reset(runtime, id);
  await waitsOf(expect, runtime, id).toEqual([]);
});

test.concurrent('a request of the abandoned branch expires', async ({ start, expect }) => {
  const runtime = await obeying(
    start,
    tool('set', () => 'Set.', { approval: { scope: 'call', expires: '10s' } }),
  );
  const id = await told(expect, runtime, {});
  await runtime.waitingFor(id, 'approval');
  await reset(runtime, id);
  await waitsOf(expect, runtime, id).toEqual([]);
});

test.concurrent('a write that the new branch has taken up outlasts a time without workers', async ({
  start,
  expect,
}) => {
  const sent = [];
  const run = (args) => (sent.push(args) > 1 ? 'Set.' : Promise.reject(new ToolError('Busy.', { retry: true })));
  const set = tool('set', run, { effect: 'reversible', retry: { delay: '15s' } });
  const runtime = await obeying(start, set);
  const id = await told(expect, runtime, {});
  await expect.poll(() => runtime.tools(id)).toMatchObject([{ status: 'retrying' }]);
  await reset(runtime, id);
  await handleOf(runtime, id).signal('set', {});
  await archived(expect, runtime, id);
  const { updatedAt, unresolved } = (await runtime.trail.journal.peek(id)).state;
  const overdue = Math.max(updatedAt, [...unresolved][0].retryAt) + 15_000;
  await runtime.stop();
  await expect.poll(Date.now, { timeout: 60_000 }).toBeGreaterThan(overdue);
  expect([(await (await obeying(start, set)).ended(id)).status, sent.length]).toEqual(['completed', 2]);
});

test.concurrent('the workflow of an erased run closes again', async ({ start, expect }) => {
  const runtime = await start(agent([], ['Done.']));
  const { id } = await runtime.run('agent', 'Go.');
  expect((await runtime.client.erase({ run: id })).runs).toMatchObject([{ blocked: null }]);
  await reset(runtime, id);
  await expect.poll(async () => (await handleOf(runtime, id).describe()).status.name).toBe('COMPLETED');
});
