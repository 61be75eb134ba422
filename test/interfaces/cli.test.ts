import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { describe } from 'vitest';
import { ledgerun } from '../support/processes.js';
import { project } from '../support/project.js';
import { agent, onBothStores, pay, report, temporalAddress, test } from '../support/runtime.js';
import { startVendor, vendorTool } from '../support/vendor.js';

const remote =
  ({ url, token }) =>
  (...args) =>
    ledgerun(args, { env: { LEDGERUN_URL: url, LEDGERUN_TOKEN: token } });

function isAlive(pid) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

test('dev survives kill -9 with its Temporal left behind, and refuses a second dev', async ({
  folder,
  defer,
  expect,
}) => {
  const { cli, begin, json } = await project({ folder, defer }, { LEDGERUN_LOG_LEVEL: 'debug' });
  const first = await begin('dev', '--port', '0');
  expect(await cli('dev', '--port', '0')).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/Another `ledgerun dev` is using/),
  });
  const busy = await cli('dev', '--data', 'other', '--port', new URL(first.url).port);
  expect(busy).toMatchObject({ code: 1, stderr: expect.stringMatching(/Port \d+ is in use.*--port/) });

  const { id } = await json('run', 'notes', 'Buy milk', '--detach');
  await expect.poll(async () => (await json('approvals')).approvals).toHaveLength(1);
  const temporalPid = () => Number(readFileSync(join(folder, '.ledgerun/temporal/pid'), 'utf8'));
  const orphan = temporalPid();
  await first.kill();
  expect(isAlive(orphan)).toBe(true);

  const second = await begin('dev', '--port', '0');
  const child = temporalPid();
  expect(second.token).toBe(first.token);
  await expect.poll(() => isAlive(orphan)).toBe(false);
  await cli('approve', (await json('approvals')).approvals[0].id);
  expect((await cli('events', id, '--follow')).stdout).toContain('run.completed');
  expect(readFileSync(join(folder, 'notes.txt'), 'utf8')).toBe('Buy milk\n');
  expect((await second.kill('SIGTERM')).code).toBe(0);
  expect(isAlive(child)).toBe(false);

  const log = first.output.stderr + second.output.stderr;
  expect(log).toContain(`"runId":"${id}"`);
  expect(log).not.toMatch(/milk/);
  expect(log).not.toContain(first.token);

  expect(await cli('verify')).toMatchObject({ code: 0, stdout: expect.stringMatching(/^Verified: 1 run/) });
  new Sqlite(join(folder, '.ledgerun/ledgerun.db'))
    .exec("update events set body = replace(body, 'save_note', 'other') where seq > 1")
    .close();
  expect(await cli('verify')).toMatchObject({
    code: 1,
    stdout: expect.stringContaining(`Event 4 of ${id} was changed`),
  });
});

onBothStores('worker and serve', (database) => {
  test('start together on a new store, and run an agent', async ({ folder, defer, expect }) => {
    const env = {
      TEMPORAL_ADDRESS: temporalAddress,
      LEDGERUN_DATABASE_URL: (await database()) ?? '',
      LEDGERUN_KEY_FILE: join(folder, 'key'),
    };
    const { begin, json } = await project({ folder, defer }, env);
    const [{ url }] = await Promise.all([begin('serve', '--port', '0'), begin('worker')]);
    const { token } = await json('tokens', 'create', 'ci', '--service', '--role', 'approver', '--role', 'launcher');
    const cli = remote({ url, token });
    const running = cli('run', 'notes', 'Buy milk');
    const pending = async () => JSON.parse((await cli('approvals', '--json')).stdout).approvals;
    await expect.poll(pending).toMatchObject([{ initiator: { kind: 'service', name: 'ci' } }]);
    await cli('deny', (await pending())[0].id, '--reason', 'We have some.');
    expect(await running).toMatchObject({ code: 0, stdout: 'A person denied this call. Reason: We have some.\n' });
    expect(await json('verify')).toMatchObject({ ok: true, runs: 1 });
  });
});

test('an approver resumes, settles and revokes, and an engineer sees all of it', async ({ start, expect }) => {
  const vendor = await startVendor('drop');
  const runtime = await start(agent(vendorTool(vendor), [pay(1), report], { conversation: true }));
  const cli = remote(runtime);
  const id = (
    await cli('run', 'agent', 'Go.', '--steps', '1', '--work', 'CR-1', '--label', 'team=a', '--detach')
  ).stdout.trim();
  await runtime.waitingFor(id, 'budget');
  expect((await cli('runs', '--label', 'team=a')).stdout).toMatch(/agent +waiting for budget +CR-1/);
  expect((await cli('resume', id, '--steps', '9')).code).toBe(0);
  const [operation] = (await runtime.waitingFor(id, 'settlement')).unsettled;
  expect((await cli('settle')).stdout).toContain(operation);
  expect((await cli('settle', operation)).code).toBe(2);
  await cli('settle', operation, '--outcome', 'succeeded', '--result', '{"id":1}', '--reason', 'In the dashboard.');
  await runtime.waitingFor(id, 'message');
  expect((await cli('show', id)).stdout).toMatch(
    /1\.1 pay \{"amount":1\} +succeeded[\s\S]*attempt 1 \w+ unknown[\s\S]*settled by .*In the dashboard/,
  );
  expect((await cli('revoke', id)).stdout).toBe(`${id} revoked\n`);
  expect(await cli('send', id, 'More.')).toMatchObject({ code: 1, stderr: expect.stringMatching(/has ended/) });
  expect(JSON.parse((await cli('events', id, '--json')).stdout).events[0]).toMatchObject({
    seq: 1,
    type: 'run.started',
  });
});

test('a conversation works from the terminal, where text from a model stays text', async ({ start, expect }) => {
  const hostile = '\u001b]0;title\u0007\u009b2J\u202egnp.exe';
  const script = ({ turn, input }) => (turn === 0 ? { tool: hostile, args: hostile } : `${input} ${hostile}`);
  const cli = remote(await start(agent([], script, { conversation: true })));
  const first = await cli('run', 'agent', 'One.');
  const [id] = /run_\w+/.exec(first.stderr);
  const outputs = [
    first,
    await cli('send', id, 'Two.'),
    await cli('send', id, 'Three.', '--close'),
    await cli('show', id),
    await cli('show', id, '--json'),
  ];
  expect(outputs.slice(0, 3).map(({ code, stdout }) => [code, stdout.split(' ')[0]])).toEqual([
    [0, 'One.'],
    [0, 'Two.'],
    [0, 'Three.'],
  ]);
  for (const { stdout, stderr } of outputs)
    expect((stdout + stderr).replaceAll('\n', '')).not.toMatch(/[\p{Cc}\p{Cf}]/u);
  expect(JSON.parse(outputs[4].stdout)).toMatchObject({ status: 'completed', output: `Three. ${hostile}` });
});

test('a failed run exits with 1, and wrong usage with 2', async ({ start, expect }) => {
  const cli = remote(await start(agent([], [])));
  expect(await cli('run', 'agent', 'Go.')).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringMatching(/failed: The script has no reply/),
  });
  expect(await cli('run', 'nobody', 'Go.')).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/The config has: agent/),
  });
  expect((await cli('run', 'agent')).code).toBe(2);
  expect((await cli('frobnicate')).code).toBe(2);
  expect((await cli('--help')).code).toBe(0);
});

describe('a bad set-up gets one line with the cause and the fix', () => {
  const good = (text) => text;
  test.concurrent.for([
    ['a syntax error', () => 'export default {{', ['dev'], {}, /ledgerun.config.ts:1:\d+/],
    [
      'a config that throws',
      () => '\nthrow new Error("Set STRIPE_KEY.")',
      ['dev'],
      {},
      /Set STRIPE_KEY.*ledgerun.config.ts:2/,
    ],
    ['no default export', () => 'export const a = 1', ['dev'], {}, /export default defineConfig/],
    ['a missing package', () => 'import "left-out"', ['dev'], {}, /npm install left-out/],
    [
      'a bad tool',
      (text) => text.replace("'irreversible'", "'write'"),
      ['dev'],
      {},
      /Tool "save_note" is not valid. effect/,
    ],
    ['no config', good, ['dev', '--config', 'none.ts'], {}, /ledgerun init/],
    ['a second init', good, ['init'], {}, /exists, and was left as it is/],
    ['no server', good, ['runs'], {}, /No `ledgerun dev` is running.*Start it/],
    ['no store', good, ['verify'], {}, /There is no store/],
    [
      'a wrong namespace',
      good,
      ['worker'],
      { TEMPORAL_ADDRESS: temporalAddress, TEMPORAL_NAMESPACE: 'none' },
      /no namespace "none"/,
    ],
    ['a wrong Temporal CLI', good, ['dev', '--port', '0'], { LEDGERUN_TEMPORAL_CLI: 'none' }, /not a program/],
  ])('%s', async ([, edit, args, env, message], { folder, defer, expect }) => {
    const { cli } = await project({ folder, defer }, env);
    const config = join(folder, 'ledgerun.config.ts');
    writeFileSync(config, edit(readFileSync(config, 'utf8')));
    const { code, stderr } = await cli(...args);
    expect(stderr).toMatch(message);
    expect([code, stderr.trim().split('\n').length]).toEqual([1, 1]);
  });
});

test("a tool's stray rejection, or a closed terminal, does not stop dev", async ({ folder, defer, expect }) => {
  const { begin, json } = await project({ folder, defer }, { TEMPORAL_ADDRESS: temporalAddress });
  const config = join(folder, 'ledgerun.config.ts');
  const stray = "console.log('Working.'); void Promise.reject(new Error(text)); await appendFile(";
  writeFileSync(config, readFileSync(config, 'utf8').replace('await appendFile(', stray));
  const dev = await begin('dev', '--port', '0');
  dev.child.stdout.destroy();
  expect(await json('run', 'notes', 'Buy milk', '--grant', 'save_note={"text":"Buy milk"}')).toMatchObject({
    output: 'Saved.',
  });
  await expect.poll(() => dev.output.stderr).toContain('nothing awaited it');
  expect(dev.output.stderr).not.toContain('milk');
});
