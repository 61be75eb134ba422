import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { describe } from 'vitest';
import { call, tool } from '../support/evidence.js';
import { bin } from '../support/processes.js';
import { programs } from '../support/programs.js';
import { agent, report, test } from '../support/runtime.js';

const [DOWN, ENTER, CTRL_C] = ['\x1b[B', '\r', '\x03'];
const IN_A_TERMINAL = 'import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))';

/** `ledgerun run` in a real terminal, once it asks. */
async function asking({ start, defer, expect }, approval = 'call') {
  const runtime = await start(
    agent(
      tool('pay', () => 'Paid.', { effect: 'irreversible', approval }),
      [call('pay'), report],
    ),
  );
  const command = ['sh', '-c', 'stty cols 200 rows 50; exec "$@"', 'sh', process.execPath, bin, 'run', 'agent', 'Go.'];
  const child = spawn(programs.python3, ['-c', IN_A_TERMINAL, ...command], {
    env: { PATH: process.env.PATH, LEDGERUN_URL: runtime.url, LEDGERUN_TOKEN: runtime.token, NO_COLOR: '1' },
  });
  defer(() => child.kill());
  let screen = '';
  child.stdout.setEncoding('utf8').on('data', (text) => {
    screen += text;
  });
  const exited = once(child, 'close').then(([code]) => code);
  const shows = (text) => expect.poll(() => screen).toContain(text);
  await shows('Allow this?');
  return { runtime, exited, shows, type: (...keys) => child.stdin.write(keys.join('')) };
}

describe.skipIf(!programs.python3).concurrent('the prompt in a terminal', () => {
  test('approves', async ({ start, defer, expect }) => {
    const { type, shows, exited } = await asking({ start, defer, expect });
    type(DOWN, ENTER);
    await shows('Paid.');
    expect(await exited).toBe(0);
  });

  test('denies, and the agent reads why', async ({ start, defer, expect }) => {
    const { type, shows, exited, runtime } = await asking({ start, defer, expect });
    type(DOWN, DOWN, ENTER);
    await shows('Why?');
    type('Too dear.', ENTER);
    await exited;
    const [{ id }] = (await runtime.client.runs.list()).runs;
    expect((await runtime.ended(id)).output).toContain('Too dear.');
  });

  test('says that one vote is not yet a quorum', async ({ start, defer, expect }) => {
    const { type, shows } = await asking({ start, defer, expect }, { quorum: 2 });
    type(DOWN, ENTER);
    await shows('Waiting for: ledgerun approve');
    await shows('pay has 1 of 2 approvals');
  });

  test.for([
    ['a stray Enter', ENTER, 'Waiting for: ledgerun approve'],
    ['Ctrl-C', CTRL_C, 'The run keeps waiting'],
  ])('allows nothing at %s', async ([, key, said], { start, defer, expect }) => {
    const { type, shows, runtime } = await asking({ start, defer, expect });
    type(key);
    await shows(said);
    expect(await runtime.pending()).toHaveLength(1);
  });
});
