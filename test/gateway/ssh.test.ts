import { execFileSync, spawn } from 'node:child_process';
import { on, once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { tmpdir, userInfo } from 'node:os';
import { join } from 'node:path';
import getPort from 'get-port';
import { defineCredential, sshTool } from 'ledgerun';
import { beforeAll, describe, expect } from 'vitest';
import { z } from 'zod';
import { wholeTrail } from '../support/api.js';
import { programs } from '../support/programs.js';
import { agent, report, test } from '../support/runtime.js';

describe.skipIf(!programs.sshd)('OpenSSH', () => {
  // `port` is that of a stock server.
  let [home, port, acceptingPort] = ['', 0, 0];
  const at = (name) => join(home, name);
  const tool = (fields = {}) => {
    const hostKey = readFileSync(at('host.pub'), 'utf8');
    const credential = defineCredential({
      name: 'box',
      externalPrincipal: userInfo().username,
      host: '127.0.0.1',
      port,
      hostKey,
      secret: { file: at('user') },
      ...fields,
    });
    return sshTool({
      name: 'ssh',
      description: 'Run.',
      input: z.object({ words: z.array(z.string()) }),
      credential,
      approval: 'none',
      retry: { delay: 1 },
      command: ({ words }) => words,
    });
  };
  const ssh = (...words) => ({ tool: 'ssh', args: { words } });

  beforeAll(async () => {
    [home, port] = [mkdtempSync(join(tmpdir(), 'ledgerun-ssh-')), await getPort({ host: '127.0.0.1' })];
    acceptingPort = await getPort({ host: '127.0.0.1' });
    for (const name of ['host', 'user', 'stranger'])
      execFileSync('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', at(name)]);
    const settings = [
      `ListenAddress 127.0.0.1:${port}`,
      `ListenAddress 127.0.0.1:${acceptingPort}`,
      `HostKey ${at('host')}`,
      `AuthorizedKeysFile ${at('user.pub')}`,
      'StrictModes no',
      'PidFile none',
    ];
    // A shell that sshd starts reads the start-up files of its home.
    writeFileSync(
      at('config'),
      [...settings, `SetEnv HOME=${home}`, `Match LocalPort ${acceptingPort}`, 'AcceptEnv LEDGERUN_*'].join('\n'),
    );
    if (process.getuid() === 0) mkdirSync('/run/sshd', { recursive: true });
    const sshd = spawn(programs.sshd, ['-D', '-e', '-f', at('config')]);
    let said = '';
    for await (const [text] of on(sshd.stderr, 'data', { close: ['end'] })) {
      said += text;
      if (/listening.*listening/s.test(said)) break;
    }
    expect(said).toMatch(/listening/);
    return () => sshd.kill() && rmSync(home, { recursive: true });
  });

  test.concurrent.for([true, false])(
    'arguments stay words, a failure is told, and the key is scrubbed (AcceptEnv: %s)',
    async (accepts, { start, expect }) => {
      const hostile = `a'b; touch ${at('pwned')} $(id) \`id\` * \n"`;
      const script = [
        ssh('printf', '%s', hostile),
        ssh('sh', '-c', 'echo no >&2; exit 3'),
        ssh('printenv', 'LEDGERUN_RUN_ID'),
        ssh('cat', at('user')),
        report,
      ];
      const runtime = await start(agent(tool(accepts ? { port: acceptingPort } : {}), script));
      const { id } = await runtime.run('agent', 'Go.');
      const [words, failed, who] = await runtime.tools(id);
      expect([JSON.parse(words.result.excerpt).stdout, existsSync(at('pwned'))]).toEqual([hostile, false]);
      expect(failed).toMatchObject({
        status: 'failed',
        error: 'The command exited with 3.\nno',
        calls: [{ ending: 'rejected' }],
      });
      expect(who).toMatchObject(accepts ? { result: { excerpt: expect.stringContaining(id) } } : { status: 'failed' });
      expect(await wholeTrail(runtime, id)).not.toContain(readFileSync(at('user'), 'utf8').split('\n')[3]);
    },
  );

  test.concurrent('an idempotent command gets its key from a stock server too', async ({ start, expect }) => {
    const runtime = await start(
      agent({ ...tool(), idempotent: true }, [ssh('printenv', 'LEDGERUN_IDEMPOTENCY_KEY'), report]),
    );
    const [{ result, idempotencyKey }] = await runtime.tools((await runtime.run('agent', 'Go.')).id);
    expect(JSON.parse(result.excerpt).stdout).toBe(`${idempotencyKey}\n`);
  });

  test.concurrent('a host with another key gets no command', async ({ start, expect }) => {
    const runtime = await start(
      agent(tool({ hostKey: readFileSync(at('stranger.pub'), 'utf8') }), [ssh('touch', at('reached')), report]),
    );
    expect((await runtime.run('agent', 'Go.')).output).toMatch(/does not have the pinned host key/);
    expect(existsSync(at('reached'))).toBe(false);
  });

  test.concurrent('a connection lost before the command is retried, and one lost after it is unknown', async ({
    start,
    expect,
  }) => {
    const sockets = [];
    const relay = createServer((socket) => {
      if (sockets.push(socket.on('error', () => {})) === 1) socket.destroy();
      else socket.pipe(connect(port, '127.0.0.1').on('error', () => {})).pipe(socket);
    });
    await once(relay.listen(0, '127.0.0.1').unref(), 'listening');
    const script = [ssh('sh', '-c', `echo once >> ${at('effects')}; while [ -d ${home} ]; do sleep 0.2; done`), report];
    const runtime = await start(agent(tool({ port: relay.address().port }), script));
    const { id } = await runtime.client.runs.launch({ agent: 'agent', input: 'Go.' });
    await expect.poll(() => existsSync(at('effects'))).toBe(true);
    sockets[1].destroy();
    await runtime.waitingFor(id, 'settlement');
    expect(await runtime.tools(id)).toMatchObject([
      { status: 'unknown', calls: [{ ending: 'not-executed' }, { ending: 'perhaps-executed' }] },
    ]);
    expect(readFileSync(at('effects'), 'utf8')).toBe('once\n');
  });
});
