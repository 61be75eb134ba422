import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { promisify, stripVTControlCharacters } from 'node:util';
import { afterAll, expect } from 'vitest';
import { openPage } from '../support/browser.js';
import { root } from '../support/processes.js';
import { programs } from '../support/programs.js';
import { test } from '../support/runtime.js';

const scratch = mkdtempSync(join(tmpdir(), 'ledgerun-package-'));
const own = Object.entries(process.env).filter(
  ([name]) => !/^(npm_(?!config_)|npm_config_(local_)?prefix|NODE_|VITEST|TEMPORAL_|LEDGERUN_|.*_API_KEY)/.test(name),
);
const env = {
  ...Object.fromEntries(own),
  PATH: process.env.PATH.split(delimiter)
    .filter((path) => !path.includes('node_modules/.bin'))
    .join(delimiter),
};
const run = async (cwd, program, ...args) =>
  (
    await promisify(execFile)(program, args, { cwd, env, maxBuffer: 2 ** 26 }).catch((error) =>
      Promise.reject(new Error(error.message + error.stdout)),
    )
  ).stdout.trim();

const sources = {
  'npm pack': async () =>
    join(scratch, (await run(root, 'npm', 'pack', '--silent', '--pack-destination', scratch)).split('\n').at(-1)),
  'a git URL': async () => `git+file://${root}`,
};

afterAll(() => rmSync(scratch, { recursive: true }));

test.for(Object.keys(sources))(
  'from %s: install, init, an approval in the console, and a type check',
  { timeout: 900_000 },
  async (source, { folder, defer }) => {
    const npx = (...args) => run(folder, 'npx', '--no', '--', ...args);
    await run(folder, 'git', 'init');
    await run(folder, 'npm', 'init', '--yes');
    await run(folder, 'npm', 'install', await sources[source](), 'typescript@7', '@types/node@26');
    await npx('ledgerun', 'init');
    await npx('ledgerun', 'doctor');

    const dev = spawn(join(folder, 'node_modules/.bin/ledgerun'), ['dev', '--port', '0'], { cwd: folder, env });
    defer(() => dev.kill() && once(dev, 'exit'));
    const [banner] = await Promise.race([
      once(dev.stdout, 'data'),
      text(dev.stderr).then((said) => Promise.reject(new Error(said))),
    ]);
    const answer = npx('ledgerun', 'run', 'notes', 'Buy milk');
    if (programs.Chromium) {
      const page = await openPage(defer);
      await page.goto(/http\S+sign-in\S+/.exec(stripVTControlCharacters(String(banner)))[0]);
      await page.getByText('Add "Buy milk" to notes.txt').first().waitFor();
      await page.press('Approve');
    } else {
      await expect.poll(() => npx('ledgerun', 'approvals')).toMatch(/apr_/);
      await npx('ledgerun', 'approve', /apr_\w+/.exec(await npx('ledgerun', 'approvals'))[0]);
    }
    expect([await answer, readFileSync(join(folder, 'notes.txt'), 'utf8')]).toEqual(['Saved.', 'Buy milk\n']);
    expect(await npx('ledgerun', 'verify')).toMatch(/Verified/);
    expect(existsSync(join(folder, '.ledgerun/keys.json'))).toBe(true);
    expect(await run(folder, 'git', 'status', '--short', '--untracked-files=all', '.ledgerun')).toBe('');

    const typeCheck = (file) =>
      npx('tsc', '--noEmit', '--strict', '--skipLibCheck', '--module', 'nodenext', '--types', 'node', file);
    await typeCheck('ledgerun.config.ts');
    mkdirSync(join(folder, 'wrong'));
    writeFileSync(
      join(folder, 'wrong/config.ts'),
      readFileSync(join(folder, 'ledgerun.config.ts'), 'utf8').replace('async ({ text })', 'async ({ txet })'),
    );
    await expect(typeCheck('wrong/config.ts')).rejects.toThrow(/txet/);
  },
);
