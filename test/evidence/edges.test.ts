import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ToolError, workspaceTools } from 'ledgerun';
import { expect } from 'vitest';
import { call, citing, claim, setter, tool, verdicts } from '../support/evidence.js';
import { programs } from '../support/programs.js';
import { agent, report, test } from '../support/runtime.js';

async function undo({ client, pending, approve, ended }, id) {
  const run = await client.runs.wait((await client.runs.undo(id, {})).id);
  await approve((await pending(run.id))[0]);
  return (await ended(run.id)).output;
}

test('an undo works in the folder of the run that wrote, and takes back what a deletion proved', async ({
  start,
  folder,
}) => {
  const root = ({ runId }) => {
    const path = join(folder, 'work', runId);
    if (mkdirSync(path, { recursive: true })) writeFileSync(join(path, 'bad'), 'x');
    return path;
  };
  const gone = tool('gone', (_, { check }) => check({ name: 'gone', criteria: [{ name: 'ok', passed: true }] }));
  const script = [call('delete_file', { path: 'bad' }), call('gone'), 'Done.'];
  const tools = [...workspaceTools({ root, approval: 'none' }), gone];
  const runtime = await start(agent(tools, script, { tasks: [{ name: 'clean', checks: ['gone'] }] }), {
    folder: join(folder, 'data'),
  });
  const { id } = await runtime.run('agent', 'Go.');
  expect((await runtime.client.runs.report(id)).tasks[0].status).toBe('done');
  expect((await undo(runtime, id)).left).toEqual([]);
  expect(readdirSync(join(folder, 'work'), { recursive: true })).toEqual([id, `${id}/bad`]);
  expect((await runtime.client.runs.report(id)).tasks[0].status).toBe('open');
});

test('an undo tells two targets of one name apart, and leaves a state that JSON would damage', async ({ start }) => {
  const stores = ['a', 'b', { at: new Date(0) }].map((value) => new Map([['42', value]]));
  const tools = stores.map((store, index) => setter(store, { name: `set${index}` }));
  const runtime = await start(
    agent(tools, [...tools.map(({ name }) => call(name, { key: '42', value: name })), 'Done.']),
  );
  const { left } = await undo(runtime, (await runtime.run('agent', 'Go.')).id);
  expect(stores.map((store) => store.get('42'))).toEqual(['a', 'b', 'set2']);
  expect(left).toMatchObject([{ why: expect.stringContaining('more than JSON') }]);
});

test("a failed write makes no task done, and a read's arguments are no source", async ({ start }) => {
  const save = tool(
    'save',
    (_, { artifact }) => artifact({ name: 'out', content: 'x' }) && Promise.reject(new ToolError('Disk full.')),
    { effect: 'reversible' },
  );
  const script = [
    call('look', { for: 'approved' }),
    call('save'),
    citing((id) => claim('source', 'It says "approved"', id('op'))),
    'Done.',
  ];
  const { run, client } = await start(
    agent([save, tool('look', () => 'Refused.')], script, {
      claims: true,
      tasks: [{ name: 'write', artifacts: ['out'] }],
    }),
  );
  const made = await client.runs.report((await run('agent', 'Go.')).id);
  expect([made.tasks[0].status, ...Object.values(verdicts(made))]).toEqual(['open', 'unsupported']);
});

test('a call that never returns frees its target when its time is up', async ({ start }) => {
  let calls = 0;
  const set = setter(new Map(), { timeout: '1s', run: () => (calls++ === 0 ? new Promise(() => {}) : 1) });
  const { run } = await start(
    agent(set, [({ prompt }) => call('set', { key: 'a', value: JSON.stringify(prompt) }), 'Done.']),
  );
  expect((await run('agent', 'First.')).waitingFor).toEqual(['settlement']);
  expect((await run('agent', 'Second.')).status).toBe('completed');
});

test.skipIf(!programs['a sandbox'])(
  'a check neither reads nor changes .git, and records the commit from a sub-folder too',
  async ({ start, folder }) => {
    const top = join(folder, 'work');
    mkdirSync(join(top, 'part'), { recursive: true });
    const setUp =
      'git init -q; git -c user.name=a -c user.email=a@example.com commit -qm x --allow-empty; git config test.marker MARKER; git rev-parse HEAD';
    const commit = execFileSync('sh', ['-c', setUp], { cwd: top, encoding: 'utf8' }).trim();
    const checks = {
      unit: {
        command: ['sh', '-c', 'cat .git/config ../.git/config; echo > .git/hooks/made; echo > new'],
        writable: ['.'],
      },
    };
    const tools = workspaceTools({ root: ({ context }) => context.root, approval: 'none', checks });
    const { run, client } = await start(agent(tools, [call('run_check', { name: 'unit' }), report]), {
      folder: join(folder, 'data'),
    });
    for (const root of [top, join(top, 'part')]) {
      const { id, output } = await run('agent', 'Go.', { context: { root } });
      expect(output).not.toContain('MARKER');
      expect((await client.runs.report(id)).checks).toMatchObject([
        { commit, status: 'passed', uncommitted: root !== top },
      ]);
    }
    expect(existsSync(join(top, '.git/hooks/made'))).toBe(false);
  },
);
