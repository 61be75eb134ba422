import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { defineAgent, ToolError, workspaceTools } from 'ledgerun';
import { scriptedModel } from 'ledgerun/testing';
import { call, citing, claim, setter, tool, verdicts } from '../support/evidence.js';
import { agent, test } from '../support/runtime.js';

const claiming = (tools, script, fields = {}) => agent(tools, [...script, 'Done.'], { claims: true, ...fields });
const reportOn = async (runtime, input = 'Go.') => runtime.client.runs.report((await runtime.run('agent', input)).id);

test.concurrent('an action needs a write that succeeded, in this run', async ({ start, expect }) => {
  const tools = [
    tool('create', ({ ok }) => ok || Promise.reject(new ToolError('The table is locked.')), { effect: 'irreversible' }),
    tool('look', () => 'It exists.'),
    setter(new Map(), { run: () => 'Saved.' }),
  ];
  let foreign = 'op_00000000000000000000000000';
  const claims = citing((id) => [
    claim('action', 'failed', id('op', 0)),
    claim('action', 'succeeded', id('op', 1)),
    claim('action', 'only read', id('op', 2)),
    claim('action', 'said so, and changed nothing', id('op', 3)),
    claim('action', 'no write'),
    claim('action', 'invented', 'record 17'),
    claim('action', "another run's", id('op', 1), foreign),
    claim('check', 'a write is no check', id('op', 1)),
  ]);
  const runtime = await start(
    claiming(tools, [
      [call('create'), call('create', { ok: true }), call('look'), call('set', { key: 'a', value: 'b' })],
      claims,
    ]),
  );
  foreign = (await reportOn(runtime)).effects.find(({ status }) => status === 'succeeded').operationId;
  const report = await reportOn(runtime);
  expect(verdicts(report)).toEqual({
    failed: 'contradicted',
    succeeded: 'supported',
    'only read': 'unsupported',
    'said so, and changed nothing': 'contradicted',
    'no write': 'unsupported',
    invented: 'unsupported',
    "another run's": 'unsupported',
    'a write is no check': 'unsupported',
  });
  expect(report.claims.find(({ statement }) => statement === 'failed').evidence[0].record).toMatch(
    /create .*failed \(The table is locked/,
  );
  expect(JSON.stringify(await runtime.events(report.run.id))).not.toMatch(/record 17|said so/);
});

test.concurrent('a quotation must stand in the part that was read', async ({ start, folder, expect }) => {
  writeFileSync(join(folder, 'policy.txt'), 'Refunds take\n30 days.\nGift cards are final.\n');
  const tools = [
    ...workspaceTools({ root: folder }),
    tool(
      'long',
      (_, { retrieval }) =>
        retrieval({ source: 'wiki', documents: [{ name: 'Long', whole: true }] }) &&
        `Start.${' '.repeat(100_000)}The end.`,
    ),
  ];
  const reads = [
    call('read_file', { path: 'policy.txt', lines: 2 }),
    call('long'),
    call('search_files', { text: 'nowhere', path: 'policy.txt' }),
    call('note', { kind: 'uncertainty', text: 'Refunds take 3 days.' }),
  ];
  const cards = citing((id) =>
    ['Refunds take 30 days.', 'Refunds take 3 days.'].map((excerpt) =>
      call('cite', { source: id('src'), excerpt, scope: '2027' }),
    ),
  );
  const claims = citing((id) => [
    claim('source', 'It says "Refunds take 30 days".', id('src')),
    claim('source', 'It says “Refunds take 3 days”.', id('src')),
    claim('source', 'It says "Gift cards are final".', id('op')),
    claim('source', 'It ends in "The end".', id('src', 1)),
    claim('source', 'a true card', id('card')),
    claim('source', 'a false card', id('card', 1)),
    claim('source', 'nothing found', id('op', 2)),
  ]);
  const report = await reportOn(
    await start(claiming(tools, [reads, cards, claims]), { folder: join(folder, '.ledgerun') }),
  );
  expect(
    Object.entries(verdicts(report))
      .flatMap(([statement, verdict]) => (verdict === 'supported' ? statement : []))
      .sort(),
  ).toEqual(['It says "Refunds take 30 days".', 'a true card']);
  expect(report.claims).toHaveLength(7);
  expect(report.claims.find(({ verdict }) => verdict === 'supported').why).toBe('Only a part of it was read.');
  expect(report.sources.map(({ whole }) => whole)).toEqual([false, false]);
  expect(report.cards).toContainEqual(
    expect.objectContaining({
      confirmed: false,
      excerpt: 'Refunds take 3 days.',
      scope: '2027',
      readAt: expect.any(String),
    }),
  );
  expect(report.failures.map(({ category }) => category).sort()).toEqual(['empty_retrieval', 'uncertainty']);
});

const save = tool('save', ({ name = 'a', content }, { artifact }) => artifact({ name, content }), {
  effect: 'reversible',
});
const check = tool('check', ({ name, passed = true, artifacts }, ctx) =>
  ctx.check({ name, artifacts, criteria: [{ name: 'ok', passed }] }),
);

test.concurrent('a check speaks for the version that it ran on', async ({ start, expect }) => {
  const script = [
    [call('save', { content: '1' }), call('save', { name: 'b', content: '1' })],
    [call('check', { name: 'all' }), call('check', { name: 'of b', artifacts: ['b'] })],
    call('save', { content: '2' }),
    [
      call('check', { name: 'old', artifacts: [{ name: 'a', content: '1' }] }),
      call('check', { name: 'red', passed: false }),
      call('check', { name: 'new' }),
      call('check', { name: 'flaky' }),
    ],
    [call('check', { name: 'flaky', passed: false }), call('save', { content: '2' })],
    citing((id) =>
      ['all', 'of b', 'old', 'red', 'new', 'flaky'].map((name, index) => claim('check', name, id('chk', index))),
    ),
  ];
  const report = await reportOn(await start(claiming([save, check], script)));
  expect(verdicts(report)).toEqual({
    all: 'stale',
    'of b': 'supported',
    old: 'stale',
    red: 'contradicted',
    new: 'supported',
    flaky: 'contradicted',
  });
  expect(report.artifacts.map(({ name, number }) => `${name}@${number}`).sort()).toEqual(['a@1', 'a@2', 'b@1']);
});

test.concurrent("a task's status follows from evidence and people, in the whole tree", async ({ start, expect }) => {
  const tasks = [
    { name: 'build', artifacts: ['a'], checks: ['unit'], signOffs: ['lead'] },
    { name: 'lint', checks: ['lint'] },
  ];
  const helper = defineAgent({
    name: 'helper',
    tools: [save],
    model: scriptedModel([call('save', { content: '2' }), 'Saved.']),
  });
  const script = [
    call('save', { content: '1' }),
    call('check', { name: 'unit' }),
    call('begin_task', { task: 'lint' }),
    call('check', { name: 'lint', passed: false }),
    'All done.',
    call('helper', { task: 'Save.' }),
    'Done again.',
  ];
  const runtime = await start(agent([save, check], script, { tasks, agents: [helper], conversation: true }));
  const { id } = await runtime.run('agent', 'Go.');
  const { runs } = runtime.client;
  const standing = async () =>
    (await runs.report(id)).tasks.map(({ status, criteria }) => `${status}: ${criteria.map((one) => one.status)}`);
  expect(await standing()).toEqual(['open: met,met,open', 'failed: failed']);

  await expect(runs.signOff(id, { task: 'build' })).rejects.toThrow(/needs the role lead/);
  await expect(runs.except(id, { for: 'build/signoff:lead', reason: 'No time.' })).rejects.toThrow(
    /needs the role lead/,
  );
  await expect(runs.except(id, { for: 'lint/check:other', reason: 'No.' })).rejects.toThrow(
    /The task has: lint\/check:lint/,
  );
  await (await runtime.clientOf('lead', ['lead'])).runs.signOff(id, { task: 'build' });
  await runs.except(id, { for: 'lint/check:lint', reason: 'Known.' });
  expect(await standing()).toEqual(['done: met,met,met', 'done_with_exceptions: excepted']);

  await runs.send(id, 'Change it.');
  await runs.wait(id, { until: ({ output }) => output === 'Done again.' });
  expect(await standing()).toEqual(['open: met,stale,stale', 'failed: failed']);
  const {
    tasks: [build, lint],
    cost,
  } = await runs.report(id);
  expect([build.usage.steps, lint.usage.steps, cost.steps, cost.tokens]).toEqual([
    6,
    9,
    15,
    (await runs.get(id)).spent.tokens,
  ]);
  expect(build.usage.tokens).toBeGreaterThan(0);
  for (const { inputTokens, outputTokens, tokens } of [build.usage, lint.usage])
    expect(inputTokens + outputTokens).toBe(tokens);
});
