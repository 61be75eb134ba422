import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, realpathSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { defineAgent } from 'ledgerun';
import { describe } from 'vitest';
import { SECRET, startApi } from '../support/api.js';
import { bin, ledgerun, root, startNode } from '../support/processes.js';
import { programs } from '../support/programs.js';
import { chatCompletion } from '../support/provider.js';
import { agent, test } from '../support/runtime.js';

const coder = (...credentials) => defineAgent({ name: 'coder', external: true, credentials });
const until = (file) => `while (!fs.existsSync('${file}')) await new Promise((go) => setTimeout(go, 20));`;

/** A project folder with its data folder inside, as `dev` makes it. */
async function project({ start, folder, defer }, agents) {
  symlinkSync(`${root}node_modules`, join(folder, 'node_modules'));
  const runtime = await start(agents, { folder: join(folder, '.ledgerun') });
  const exec = (code, flags = [], env = {}) => {
    const launcher = startNode(
      [bin, 'exec', ...flags, '--', process.execPath, '--input-type=module', '-e', `import fs from 'node:fs'; ${code}`],
      { cwd: folder, env },
    );
    defer(() => launcher.kill());
    return launcher;
  };
  return { ...runtime, exec, cli: (...args) => ledgerun(args, { cwd: folder }), at: (name) => join(folder, name) };
}

describe.skipIf(!programs['a sandbox'])('exec', () => {
  test.concurrent('two processes share an account and a ticket, and every request is attributed', async ({
    start,
    folder,
    defer,
    expect,
  }) => {
    const api = await startApi(({ body }) =>
      body === 'amount=2' ? 'drop' : { id: `ch_${api.requests.length}`, object: 'charge' },
    );
    const routes = [{ method: 'POST', path: '/v1/charges', approval: 'none', ids: ['id'] }];
    const runtime = await project(
      { start, folder, defer },
      coder(api.credential({ routes, env: { token: 'STRIPE_API_KEY' } })),
    );
    const stripe = `import Stripe from 'stripe';
      const { hostname: host, port } = new URL(process.env.LEDGERUN_URL);
      const stripe = new Stripe(process.env.STRIPE_API_KEY, { host, port, protocol: 'http' });
      const charge = (amount) => stripe.charges.create({ amount }).then(({ id }) => id, ({ code }) => code).then(console.log);`;
    const first = await runtime.exec(`${stripe} await charge(1); await charge(2);`, ['--work', 'CR-1842']).exited;
    expect(first).toMatchObject({
      code: 0,
      stdout: 'ch_1\nunknown\n',
      stderr: expect.stringContaining('ledgerun settle op_'),
    });

    const second = runtime.exec(`${stripe} await charge(3); await charge(2); await charge(4);`, ['--work', 'CR-1842']);
    await second.ready();
    const [b, a] = (await runtime.client.runs.list()).runs.map(({ id }) => id);
    await runtime.waitingFor(b, 'settlement');
    await runtime.client.runs.revoke(b);
    expect(await second.exited).toMatchObject({ code: 1, stdout: 'ch_3\nrevoked\nrevoked\n' });
    expect((await runtime.events(b)).map(({ type, data }) => data.reason ?? type).slice(-4)).toEqual(
      expect.arrayContaining(['revoked', 'process.exited']),
    );

    await fetch(`${api.origin}/v1/charges`, { method: 'POST', body: 'amount=999' });
    expect(api.requests.map(({ body }) => body)).toEqual([1, 2, 3, 999].map((amount) => `amount=${amount}`));
    const sha256 = createHash('sha256').update(readFileSync(process.execPath)).digest('hex');
    for (const [index, runId] of [a, a, b].entries()) {
      const { matches } = await runtime.client.who(api.requests[index].headers['idempotency-key']);
      expect(matches).toMatchObject([
        {
          run: { id: runId, work: 'CR-1842' },
          process: { sha256, executable: realpathSync(process.execPath), cwd: realpathSync(folder) },
        },
      ]);
      expect(matches[0].missing.map(({ link }) => link)).toEqual(index === 1 ? ['vendorRequestId', 'outcome'] : []);
    }
    expect((await runtime.cli('who', api.requests[2].id)).stdout).toMatch(
      new RegExp(`vendor-prod.*${b} revoked.*CR-1842`, 's'),
    );

    const lines = api.requests.map(({ id, headers }) => `${id};${headers['idempotency-key'] ?? ''};200`);
    writeFileSync(runtime.at('log.csv'), ['Audit log', '', 'Ref;Idempotency Key;Status', ...lines].join('\r\n'));
    const checked = await runtime.cli('crosscheck', 'log.csv', '--request-id', 'ref', '--json');
    expect(checked.code).toBe(1);
    expect(JSON.parse(checked.stdout)).toMatchObject({
      matches: [{ by: 'requestId' }, { by: 'key' }, { by: 'requestId' }],
      foreign: [{ entry: { line: 7 } }],
      missing: [],
      settles: [{ outcome: 'succeeded', call: { runId: a } }],
    });
  });

  test.concurrent('a process sees no secret, even a rotated one, and cannot approve itself', async ({
    start,
    folder,
    defer,
    expect,
  }) => {
    const api = await startApi(() => chatCompletion('Hello.'));
    const file = join(folder, 'secrets', 'key');
    mkdirSync(join(folder, 'secrets'));
    writeFileSync(`${file}.1`, SECRET);
    symlinkSync(`${file}.1`, file);
    const credentials = [
      api.credential({ provider: 'openai', secret: { file } }),
      api.credential({ name: 'plain', secret: { env: 'VENDOR_LOGIN' } }),
    ];
    const runtime = await project({ start, folder, defer }, coder(...credentials));
    const code = `import OpenAI from 'openai'; import { spawnSync } from 'node:child_process';
      console.log((await new OpenAI().chat.completions.create({ model: 'gpt-5', messages: [] })).choices[0].message.content);
      fetch(process.env.LEDGERUN_URL_VENDOR + '/v1/files', { method: 'POST', headers: { authorization: process.env.LEDGERUN_TOKEN } });
      ${until('approval')}
      const sh = (line) => spawnSync('sh', ['-c', line + ' 2>&1'], { encoding: 'utf8' }).stdout;
      console.log(sh('umount .ledgerun secrets; cat .ledgerun/token .ledgerun/keys.json secrets/key* /proc/*/environ /proc/*/root${file}; env'));
      for (const data of ['', '--data .ledgerun']) console.log(sh('"${process.execPath}" ${bin} approve $(cat approval) ' + data));
      process.exit(7);`;
    const env = {
      VENDOR_LOGIN: 'marker-login',
      COPY: 'x marker-login',
      GITHUB_TOKEN: 'marker-github',
      DATABASE: 'postgres://a:marker-db@x',
      PLAIN: 'kept for postgres',
      POSTGRES_PASSWORD: 'postgres',
      LEDGERUN_TOKEN: runtime.token,
    };
    const launcher = runtime.exec(code, [], env);
    expect(await launcher.ready()).toBe('Hello.');
    await expect.poll(() => runtime.pending()).toHaveLength(1);
    const [approval] = await runtime.pending();
    writeFileSync(`${file}.2`, 'marker-rotated');
    symlinkSync(`${file}.2`, `${file}.new`);
    renameSync(`${file}.new`, file);
    writeFileSync(runtime.at('approval'), approval.id);

    const { code: exit, stdout } = await launcher.exited;
    expect([exit, stdout]).toEqual([
      7,
      expect.stringMatching(/PLAIN=kept.*works only at the gateway.*No `ledgerun dev` is running/s),
    ]);
    for (const secret of [
      'marker-',
      runtime.token,
      JSON.parse(readFileSync(runtime.at('.ledgerun/keys.json'), 'utf8')).keys[0].secret,
    ])
      expect(stdout).not.toContain(secret);
    expect(await runtime.client.approvals.get(approval.id)).toMatchObject({ status: 'cancelled' });
    expect(await runtime.client.runs.get(approval.runId)).toMatchObject({
      status: 'failed',
      error: 'The process exited with 7.',
      usage: { tokens: 15 },
    });
    expect(api.requests).toHaveLength(1);
  });

  test.concurrent.for([[[]], [['--unconfined']]])(
    'the token and approvals die with a launcher that is killed %s',
    async ([flags], { start, folder, defer, expect }) => {
      const api = await startApi();
      const runtime = await project({ start, folder, defer }, coder(api.credential()));
      const launcher = runtime.exec(
        `console.log(process.env.LEDGERUN_TOKEN); fs.closeSync(1); fs.closeSync(2); ${until('never')}`,
        flags,
      );
      const headers = { authorization: `Bearer ${await launcher.ready()}` };
      const ask = (method) =>
        fetch(`${runtime.url}/gateway/vendor/x`, { method, headers }).then(({ status }) => status);
      const waiting = ask('POST');
      await expect.poll(() => runtime.pending()).toHaveLength(1);
      const [approval] = await runtime.pending();
      const isAlive = () =>
        Promise.resolve()
          .then(() => process.kill(approval.process.pid, 0))
          .catch(() => false);
      if (flags.length > 0) defer(() => process.kill(approval.process.pid));
      expect((await runtime.cli('approvals')).stdout.includes('UNCONFINED')).toBe(flags.length > 0);
      expect(await isAlive()).toBe(true);

      launcher.child.kill('SIGKILL');
      expect(await runtime.ended(approval.runId)).toMatchObject({
        status: 'failed',
        error: 'The process lost its launcher.',
      });
      expect([await waiting, await ask('GET')]).toEqual([401, 401]);
      await expect(runtime.approve(approval)).rejects.toMatchObject({ code: 'conflict' });
      await expect.poll(isAlive).toBe(flags.length > 0);
      expect(api.requests).toEqual([]);
    },
  );

  test.concurrent('a process that launches another is its parent', async ({ start, folder, defer, expect }) => {
    const runtime = await project({ start, folder, defer }, agent([]));
    const nested = (flags) =>
      `console.log(spawnSync(process.execPath, ['${bin}', 'exec', ${flags} 'printenv', 'LEDGERUN_RUN_ID'], { stdio: 'inherit' }).status);`;
    const { stdout } = await runtime.exec(
      `import { spawnSync } from 'node:child_process'; ${nested('')} ${nested("'--work', 'other',")}`,
      ['--work', 'CR-1'],
    ).exited;
    const [child, parent] = (await runtime.client.runs.list()).runs;
    expect(stdout).toBe(`${child.id}\n0\n1\n`);
    expect(child).toMatchObject({
      parentId: parent.id,
      work: 'CR-1',
      status: 'completed',
      initiator: parent.initiator,
    });
    expect(await runtime.operations(parent.id)).toMatchObject([{ childId: child.id, status: 'succeeded' }]);
  });
});

test.concurrent.skipIf(process.platform !== 'linux')(
  'without a sandbox, exec refuses and names the fix',
  async ({ start, folder, defer, expect }) => {
    const runtime = await project({ start, folder, defer }, agent([]));
    const refused = await runtime.exec("fs.writeFileSync('ran', '')", [], { PATH: folder }).exited;
    expect(refused).toMatchObject({ code: 1, stderr: expect.stringMatching(/Install bubblewrap.*--unconfined/s) });
    expect([existsSync(runtime.at('ran')), (await runtime.client.runs.list()).runs]).toEqual([false, []]);
  },
);

test("a process does not reach its gateway through the machine's proxy", async ({ start, folder, defer, expect }) => {
  const runtime = await project({ start, folder, defer }, coder());
  const env = { http_proxy: 'http://127.0.0.1:1', no_proxy: 'intranet' };
  const { stdout } = await runtime.exec('console.log(process.env.no_proxy)', ['--unconfined'], env).exited;
  expect(stdout).toBe('intranet,127.0.0.1\n');
});
