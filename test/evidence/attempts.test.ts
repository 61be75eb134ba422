// A target that others change while a write waits, is retried or is undone.
import { defineAgent, ToolError } from 'ledgerun';
import { asProcess } from '../support/api.js';
import { call, setter, tool, undo } from '../support/evidence.js';
import { attendanceOf, mcpOf } from '../support/mcp-client.js';
import { agent, latch, test } from '../support/runtime.js';

const script = [call('set', { key: 'file', value: 'new' }), 'Done.'];
const retried = { idempotent: true, retry: { delay: 1 } };

/** The first attempt fails in doubt, with or without its effect. The second finds `meanwhile`, if there is one. */
function flaky(store, { hasEffect, meanwhile, ...fields }) {
  let [attempts, looks] = [0, 0];
  const observe = () => {
    if (attempts === 1 && ++looks === 2 && meanwhile) store.set('file', meanwhile);
    return store.get('file');
  };
  const run = ({ value }) => {
    if (++attempts === 1 ? hasEffect : !hasEffect) store.set('file', value);
    if (attempts === 1) throw new Error('Reset.');
  };
  return setter(store, { ...retried, run, mutation: { target: () => 'file', observe }, ...fields });
}

test.concurrent('each change of the target is asked about, and spends no attempt', async ({ start, expect }) => {
  const store = new Map();
  const runtime = await start(agent(setter(store, { approval: 'call', retry: { delay: 1, attempts: 2 } }), script));
  const { id } = await runtime.run('agent', 'Go.');
  for (const other of ['one', 'two', 'three']) {
    const [request] = await runtime.pending(id);
    store.set('file', other);
    await runtime.approve(request);
    await expect.poll(() => runtime.pending(id)).toMatchObject([{ preview: expect.stringContaining(`-${other}`) }]);
  }
  await runtime.approve((await runtime.pending(id))[0]);
  expect([(await runtime.ended(id)).status, store.get('file')]).toEqual(['completed', 'new']);
});

test.concurrent.for([
  ['its own effect', { hasEffect: true }, 'new', 0],
  ["another's change", { hasEffect: false, meanwhile: 'theirs' }, 'theirs', 1],
])('an approved retry that finds %s', async ([, how, state, requests], { start, expect }) => {
  const store = new Map([['file', 'old']]);
  const runtime = await start(agent(flaky(store, { ...how, approval: 'call' }), script));
  const { id } = await runtime.run('agent', 'Go.');
  await runtime.approve((await runtime.pending(id))[0]);
  await runtime.client.runs.wait(id);
  expect([store.get('file'), (await runtime.pending(id)).length]).toEqual([state, requests]);
});

test.concurrent.for([
  ['nothing', undefined, 'old'],
  ["another's change", 'new and theirs', 'new and theirs'],
])('an undo of a write with %s between its attempts', async ([, meanwhile, state], { start, expect }) => {
  const store = new Map([['file', 'old']]);
  const runtime = await start(agent(flaky(store, { hasEffect: true, meanwhile }), script));
  const { output } = await undo(runtime, (await runtime.run('agent', 'Go.')).id);
  const left = meanwhile ? [{ why: 'Its target changed between two attempts.' }] : [];
  expect([store.get('file'), output.left]).toMatchObject([state, left]);
});

test.concurrent('an undo is retried after it has taken effect', async ({ start, expect }) => {
  const store = new Map([['file', 'old']]);
  let attempts = 0;
  const restore = (_, { before }) => {
    store.set('file', before);
    if (++attempts === 1) throw new Error('Reset.');
  };
  const runtime = await start(agent(setter(store, { ...retried, undo: restore }), script));
  const { status } = await undo(runtime, (await runtime.run('agent', 'Go.')).id);
  expect([status, attempts, store.get('file')]).toEqual(['completed', 2, 'old']);
});

test.concurrent('a keyed write that was undone does not count as done', async ({ start, expect }) => {
  const store = new Map();
  const runtime = await start(agent(setter(store, { key: ({ key }) => key }), script));
  await undo(runtime, (await runtime.run('agent', 'Go.', { work: 'CR-1' })).id);
  const { id } = await runtime.run('agent', 'Go.', { work: 'CR-1' });
  await runtime.approve((await runtime.pending(id))[0]);
  await runtime.ended(id);
  expect(store.get('file')).toBe('new');
});

test.concurrent.for([
  ['succeeded', 1],
  ['failed', 0],
])('a keyed write waits for the undo of its first, which has %s', async ([outcome, asked], { start, expect }) => {
  const lost = () => Promise.reject(new Error('Reset.'));
  const runtime = await start(agent(setter(new Map(), { key: ({ key }) => key, undo: lost }), script));
  const first = await runtime.run('agent', 'Go.', { work: 'CR-1' });
  const undoing = await undo(runtime, first.id);
  const { id, waitingFor } = await runtime.run('agent', 'Go.', { work: 'CR-1' });
  expect(waitingFor).toEqual(['settlement']);
  await runtime.client.writes.settle((await runtime.tools(undoing.id)).at(-1).id, { outcome, reason: 'Seen.' });
  await runtime.client.runs.wait(id, { until: ({ waitingFor }) => waitingFor.includes('approval') });
  expect(await runtime.pending(id)).toMatchObject(Array(asked).fill({ earlier: { runId: first.id } }));
  expect(await runtime.events(id, 'operation.reused')).toHaveLength(1 - asked);
});

test.concurrent.for([
  ['on two targets', {}, 'other', 'a b'],
  ['without a mutation', { mutation: undefined }, 'other', 'a b'],
  ['on one target', {}, 'file', 'a b a'],
])(
  'a process asks again for the first of two unheard writes %s',
  async ([, fields, key, sent], { start, defer, expect }) => {
    const [effects, done, impatient] = [[], latch(), new AbortController()];
    const set = setter(new Map(), { run: ({ value }) => effects.push(value) && done.opened, ...fields });
    const runtime = await start(defineAgent({ name: 'coder', external: true, tools: [set] }));
    const launched = await asProcess(runtime, defer);
    const ask = (id, args, signal?) => mcpOf(launched).call(runtime.url, id, 'set', args, signal);
    void ask(1, { key: 'file', value: 'a' }, impatient.signal).catch(() => {});
    await expect.poll(() => effects).toEqual(['a']);
    const second = ask(2, { key, value: 'b' });
    await expect.poll(() => runtime.tools(launched.id)).toHaveLength(2);
    impatient.abort();
    await expect.poll(() => attendanceOf(runtime)).toHaveLength(1);
    done.open();
    await second;
    await ask(3, { key: 'file', value: 'a' });
    expect(effects.join(' ')).toBe(sent);
  },
);

test.concurrent("another's change during a failed attempt is not taken for that attempt's", async ({
  start,
  expect,
}) => {
  const store = new Map([['file', 'old']]);
  const run = ({ value }) => {
    store.set('file', store.get('file') === 'old' ? 'theirs' : value);
    if (store.get('file') === 'theirs') throw new Error('Reset.');
  };
  const runtime = await start(agent(setter(store, { ...retried, run, approval: 'call' }), script));
  const { id } = await runtime.run('agent', 'Go.');
  await runtime.approve((await runtime.pending(id))[0]);
  await expect.poll(() => runtime.pending(id)).toMatchObject([{ preview: expect.stringContaining('-theirs') }]);
  await runtime.approve((await runtime.pending(id))[0]);
  await runtime.ended(id);
  expect([(await undo(runtime, id)).output.left.length, store.get('file')]).toEqual([1, 'new']);
});

test.concurrent('a request after a changed target still shows the earlier write', async ({ start, expect }) => {
  const store = new Map();
  const runtime = await start(
    agent(setter(store, { effect: 'irreversible', retry: { delay: 1 } }), [script[0], ...script]),
  );
  const { id } = await runtime.run('agent', 'Go.');
  store.set('file', 'theirs');
  await runtime.approve((await runtime.pending(id))[0]);
  await expect
    .poll(() => runtime.pending(id))
    .toMatchObject([{ earlier: { runId: id }, askedAgain: expect.any(String) }]);
});

test.concurrent('a write counts as undone also if its undo is settled after a revoke', async ({ start, expect }) => {
  const runtime = await start(agent(setter(new Map(), { undo: () => Promise.reject(new Error('Reset.')) }), script));
  const { id } = await runtime.run('agent', 'Go.');
  const undoing = await undo(runtime, id);
  await runtime.client.runs.revoke(undoing.id);
  await runtime.client.writes.settle((await runtime.tools(undoing.id)).at(-1).id, {
    outcome: 'succeeded',
    reason: 'Seen.',
  });
  await expect
    .poll(() => runtime.events(id, 'operation.undone'))
    .toMatchObject([{ data: { by: { runId: undoing.id } } }]);
});

test.concurrent('a critical process that exits while a write is out has failed', async ({ start, defer, expect }) => {
  const done = latch();
  const tools = [setter(new Map(), { run: () => done.opened })];
  const runtime = await start(defineAgent({ name: 'coder', external: true, critical: true, tools }));
  const launched = await asProcess(runtime, defer);
  defer(done.open);
  void mcpOf(launched)
    .call(runtime.url, 1, 'set', { key: 'file' })
    .catch(() => {});
  await expect.poll(() => runtime.tools(launched.id)).toMatchObject([{ status: 'calling' }]);
  expect((await runtime.client.processes.exit(launched.id, { code: 0, signal: null })).status).toBe('failed');
});

test.concurrent('a refused write is not taken to have overwritten an unheard one', async ({ start, defer, expect }) => {
  const [effects, done, impatient] = [[], latch(), new AbortController()];
  const run = ({ value }) =>
    value === 'b' ? Promise.reject(new ToolError('No.')) : effects.push(value) && done.opened;
  const runtime = await start(defineAgent({ name: 'coder', external: true, tools: [setter(new Map(), { run })] }));
  const launched = await asProcess(runtime, defer);
  const ask = (id, value, signal?) => mcpOf(launched).call(runtime.url, id, 'set', { key: 'file', value }, signal);
  void ask(1, 'a', impatient.signal).catch(() => {});
  await expect.poll(() => effects).toEqual(['a']);
  impatient.abort();
  await expect.poll(() => attendanceOf(runtime)).toEqual([]);
  done.open();
  await ask(2, 'b');
  await ask(3, 'a');
  expect(effects).toEqual(['a']);
});

test.concurrent('a read that met a change is not sent as the write that a deploy makes of it', async ({
  start,
  expect,
}) => {
  let [shown, sent] = [0, 0];
  const version = (effect) =>
    agent(
      tool('go', () => ++sent, { effect, approval: 'call', preview: () => shown, retry: { delay: 1 } }),
      [call('go'), 'Done.'],
    );
  const before = await start(version('read'));
  const { id } = await before.run('agent', 'Go.');
  shown++;
  await before.approve((await before.pending(id))[0]);
  await expect.poll(() => before.pending(id)).toMatchObject([{ askedAgain: expect.any(String) }]);
  await before.stop();
  const after = await start(version('irreversible'));
  await after.approve((await after.pending(id))[0]);
  await expect.poll(() => after.tools(id)).toMatchObject([{ denial: 'unsafe_retry' }]);
  expect(sent).toBe(0);
});
