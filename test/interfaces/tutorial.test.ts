import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { bin, root } from '../support/processes.js';
import { project } from '../support/project.js';
import { temporalAddress, test } from '../support/runtime.js';

const blocks = [...readFileSync(`${root}docs/tutorial.md`, 'utf8').matchAll(/^```(\w+)\n([\s\S]*?)\n^```/gm)];

test('the tutorial does what it says, when it is followed word for word', { timeout: 180_000 }, async ({
  folder,
  defer,
  expect,
}) => {
  const { cli, begin } = await project({ folder, defer }, { TEMPORAL_ADDRESS: temporalAddress });
  const ids = {};
  const approved = new Set();
  /** Gives what the line prints, once it has ended or waits for a settlement. */
  const type = async (line) => {
    const typed = line
      .replace('npx ledgerun', `'${process.execPath}' '${bin}'`)
      .replace(/\b(RUN|OPERATION)\b/, (name) => ids[name]);
    const shell = spawn('/bin/sh', ['-c', `exec 2>&1; ${typed}`], { cwd: folder, env: { PATH: process.env.PATH } });
    let said = '';
    await new Promise((resolve) => {
      void once(shell, 'close').then(resolve);
      shell.stdout.on('data', (text) => {
        said += text;
        const [, request] = /ledgerun approve (apr_\w+)/.exec(said) ?? [];
        if (request && !approved.has(request) && approved.add(request)) void cli('approve', request);
        if (/ledgerun settle op_\w+\n/.test(said)) resolve();
      });
    });
    if (line.includes('ledgerun run '))
      Object.assign(ids, { RUN: /run_\w+/.exec(said)?.[0], OPERATION: /settle (op_\w+)/.exec(said)?.[1] });
    return said;
  };

  let [last, said] = ['', ''];
  for (const [, language, text] of blocks) {
    if (language === 'ts') writeFileSync(join(folder, 'ledgerun.config.ts'), text);
    else if (text === 'npx ledgerun dev') await begin('dev', '--port', '0');
    else if (language === 'sh') for (last of text.split('\n')) said = await type(last);
    // A reader types `show` a moment later than we do.
    else
      for (const line of text.split('\n'))
        await expect
          .poll(() => (said.includes(line) || !last.includes(' show ') ? said : type(last)), { timeout: 10_000 })
          .toContain(line);
  }
  expect([approved.size, readFileSync(join(folder, 'price.txt'), 'utf8')]).toEqual([3, '15\n']);
});
