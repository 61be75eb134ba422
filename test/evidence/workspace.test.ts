import { execFileSync } from 'node:child_process';
import { existsSync, linkSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { workspaceTools } from 'ledgerun';
import { loadConfig } from 'ledgerun/worker';
import { describe } from 'vitest';
import { startApi } from '../support/api.js';
import { call, claim } from '../support/evidence.js';
import { ledgerun, root, startNode } from '../support/processes.js';
import { programs } from '../support/programs.js';
import { agent, report, test } from '../support/runtime.js';

const cliOf =
  ({ url, token }) =>
  (...args) =>
    ledgerun(args, { env: { LEDGERUN_URL: url, LEDGERUN_TOKEN: token } });

/** A workspace that has the data folder inside it, and a file outside. */
async function workspace({ start, folder }, script, options = {}, fields = {}) {
  const at = (...names) => join(folder, 'work', ...names);
  mkdirSync(at('.git'), { recursive: true });
  writeFileSync(join(folder, 'outside'), 'marker-outside');
  const tools = workspaceTools({ root: ({ context }) => context?.root ?? at(), approval: 'none', ...options });
  return { at, ...(await start(agent(tools, script, fields), { folder: at('data') })) };
}

test.concurrent('no path, link or hard link leads out of the workspace', async ({ start, folder, expect }) => {
  const paths = [
    '../outside',
    join(folder, 'outside'),
    'link',
    'up/outside',
    'up/new/file',
    'dangling',
    '.git/hooks/pre-commit',
    'data/token',
    'a\0b',
  ];
  const calls = paths.flatMap((path) => [
    call('read_file', { path }),
    call('write_file', { path, content: 'x' }),
    call('delete_file', { path }),
  ]);
  const runtime = await workspace({ start, folder }, [
    [...calls, call('search_files', { text: 'tok_' }), call('write_file', { path: 'hard', content: 'x' })],
    report,
  ]);
  for (const [name, target] of Object.entries({ link: '../outside', up: '..', dangling: '../made' }))
    symlinkSync(target, runtime.at(name));
  linkSync(join(folder, 'outside'), runtime.at('hard'));
  const run = await runtime.run('agent', 'Go.');
  expect(
    (await runtime.tools(run.id))
      .filter(({ status }) => status !== 'failed')
      .map(({ name }) => name)
      .sort(),
  ).toEqual(['search_files', 'write_file']);
  expect(run.output).not.toMatch(/marker-outside|tok_/);
  expect([
    readdirSync(folder).sort(),
    readFileSync(join(folder, 'outside'), 'utf8'),
    readdirSync(runtime.at('.git')),
  ]).toEqual([['outside', 'work'], 'marker-outside', []]);
});

test.concurrent('edits of one file at once all land, and a worker without the folder says so', async ({
  start,
  folder,
  expect,
}) => {
  const edits = ['a', './a', 'x/../a'].map((path, index) =>
    call('edit_file', { path, old: String(index), new: '$&x' }),
  );
  const runtime = await workspace({ start, folder }, [edits, report]);
  writeFileSync(runtime.at('a'), '0 1 2');
  const { artifacts, gaps } = await runtime.client.runs.report((await runtime.run('agent', 'Go.')).id);
  expect([readFileSync(runtime.at('a'), 'utf8'), artifacts.map(({ number }) => number), gaps]).toEqual([
    '$&x $&x $&x',
    [1, 2, 3],
    [],
  ]);
  expect((await runtime.run('agent', 'Go.', { context: { root: join(folder, 'elsewhere') } })).output).toMatch(
    /has no workspace folder .*all of them share/,
  );
});

test.concurrent('a file that is written anew keeps its byte order mark and line ends', async ({
  start,
  folder,
  expect,
}) => {
  const files = { excel: '\uFEFFa;b\r\n', unix: 'a\n', mixed: 'a\r\nb\n' };
  const writes = Object.keys(files).map((path) => call('write_file', { path, content: 'ä\nb\n' }));
  const runtime = await workspace({ start, folder }, [writes, report]);
  for (const [name, text] of Object.entries(files)) writeFileSync(runtime.at(name), text);
  await runtime.run('agent', 'Go.');
  expect(Object.keys(files).map((name) => readFileSync(runtime.at(name), 'utf8'))).toEqual([
    '\uFEFFä\r\nb\r\n',
    'ä\nb\n',
    'ä\nb\n',
  ]);
});

test.concurrent('text from models and tools stays text in the terminal and in the page', async ({
  start,
  folder,
  expect,
}) => {
  const hostile = '\u001b[2J\u202e</pre><script>alert(1)</script>"\n  [supported] forged';
  const script = [
    call('write_file', { path: `<img src=x>\u001b[2J`, content: hostile }),
    claim('action', hostile, hostile),
    call('note', { kind: 'plan', text: hostile }),
    hostile,
  ];
  const runtime = await workspace({ start, folder }, script, {}, { claims: true });
  const { id } = await runtime.run('agent', hostile);
  const [text, json] = await Promise.all(
    [[], ['--json'], ['--html', runtime.at('page')]].map((flags) => cliOf(runtime)('report', id, ...flags)),
  );
  const page = readFileSync(runtime.at('page'), 'utf8');
  for (const output of [text.stdout, json.stdout, page])
    expect([output.includes('\u001b'), output.includes('\u202e')]).toEqual([false, false]);
  expect(text.stdout).not.toMatch(/^ *\[supported\]/m);
  expect(page).not.toMatch(/<(script|img)/);
  expect([page.includes('&lt;script&gt;'), JSON.parse(json.stdout).answer.output]).toEqual([true, hostile]);
});

describe.skipIf(!programs['a sandbox'])('a check', () => {
  test.concurrent('runs what the model wrote with no secret, no network and no way to change files', async ({
    start,
    folder,
    expect,
  }) => {
    const api = await startApi();
    const code = `const fs = require('fs');
      for (const act of [() => fs.readFileSync('../outside'), () => fs.readFileSync('data/token'), () => fs.writeFileSync('made', ''), () => fs.writeFileSync('cache/kept', '')])
        try { act(); console.log('done') } catch { console.log('stopped') }
      fetch('${api.origin}').catch(() => console.log('offline', Object.keys(process.env).includes('VITEST')));`;
    const checks = { unit: { command: [process.execPath, 'test.cjs'], writable: ['cache'] } };
    const runtime = await workspace(
      { start, folder },
      [
        call('write_file', { path: 'test.cjs', content: code }),
        call('run_check', { name: 'unit' }),
        ({ results }) => results[0],
      ],
      { checks },
    );
    expect((await runtime.run('agent', 'Go.')).output).toBe(
      'unit passed.\nstopped\nstopped\nstopped\ndone\noffline false',
    );
    expect([existsSync(runtime.at('made')), api.requests]).toEqual([false, []]);
  });

  test.concurrent('the coder example: its report tells what happened, and undo restores the repository', async ({
    start,
    folder,
    expect,
  }) => {
    const repo = join(folder, 'repo');
    await startNode([`${root}node_modules/.bin/jiti`, `${root}examples/coder/make-repo.ts`, repo]).exited;
    const git = (...args) => execFileSync('git', args, { cwd: repo, encoding: 'utf8' }).trim();
    const { agents, ...config } = await loadConfig(`${root}examples/coder/ledgerun.config.ts`);
    const runtime = await start(agents, { config, folder: join(folder, 'data') });
    const cli = cliOf(runtime);
    const { id } = await runtime.run('coder', 'Go.', {
      context: { repo },
      grants: ['edit_file', 'write_file', 'delete_file'],
    });
    await cli('except', id, 'vat/check:legacy', '--reason', 'It tests the old rate.');
    await (await runtime.clientOf('dana', ['approver'])).runs.signOff(id, { task: 'vat' });

    const { stdout } = await cli('report', id);
    expect(stdout).toMatch(
      /\[done with exceptions\] vat.*check:legacy.*accepted by .*It tests the old rate.*signed by dana/s,
    );
    expect(stdout).toMatch(/\[contradicted\] check: The legacy tests pass too/);
    expect(stdout.match(/\[supported\]/g)).toHaveLength(3);
    expect(stdout).toMatch(
      new RegExp(
        `\\[passed\\] unit.*?commit +${git('rev-parse', 'HEAD')}, with uncommitted changes\\n +tested +price.js@1`,
        's',
      ),
    );
    const origin = await runtime.client.runs.report(id, { artifact: 'docs/vat.md' });
    expect([origin.sources.map(({ name }) => name), origin.artifacts.length]).toEqual([['SPEC.md'], 1]);
    expect((await runtime.client.runs.report(id, { artifact: 'price.js@1' })).sources).toHaveLength(2);

    expect(git('status', '--porcelain').split('\n')).toHaveLength(3);
    expect(await cli('undo', id, '--yes')).toMatchObject({ code: 0, stderr: expect.stringContaining('undo op_') });
    expect([git('status', '--porcelain'), existsSync(join(repo, 'docs'))]).toEqual(['', false]);
    expect((await runtime.client.runs.report(id)).tasks).toMatchObject([{ status: 'failed' }]);
  });
});

test.concurrent('a search, a read and a check say what they left out', async ({ start, folder, expect }) => {
  const calls = [call('search_files', { text: 'needle' }), call('read_file', { path: 'long' })];
  const checks = { loud: { command: [process.execPath, '-p', "'x'.repeat(20000)"], testSet: ['.'] } };
  const runtime = await workspace({ start, folder }, [[...calls, call('run_check', { name: 'loud' })], report], {
    checks,
  });
  const files = {
    latin: Buffer.from('café needle', 'latin1'),
    big: 'needle'.repeat(2 ** 21),
    long: 'y'.repeat(60_000),
  };
  for (const [name, content] of Object.entries(files)) writeFileSync(runtime.at(name), content);
  const [found, read, checked] = JSON.parse((await runtime.run('agent', 'Go.')).output);
  expect(found).toMatch(/^latin:1: caf. needle\n\[Not searched.*: big\]$/);
  expect(read).toMatch(/y\n\[lines 1 to 1 of 1; the last is cut/);
  expect(checked).toMatch(programs['a sandbox'] ? /^loud passed\.\n\[cut: the last 10000 of 20001/ : /was not run/);
});
