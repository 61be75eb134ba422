import { type ChildProcess, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, existsSync, mkdirSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import getPort from 'get-port';
import { LedgerunError } from '../../core/errors.js';
import { findTemporalCli } from './cli.js';

export interface EmbeddedTemporal {
  address: string;
  /** Rejects if the server exits before `stop`. */
  failed: Promise<never>;
  stop(): Promise<void>;
}

// With stock settings the server polls its own queues 20 times a second, which costs each activity 100 ms.
const TUNING = [
  ...['journal_mode=WAL', 'synchronous=FULL'].flatMap((pragma) => ['--sqlite-pragma', pragma]),
  ...[
    'history.transferProcessorMaxPollRPS=10000',
    'history.timerProcessorMaxPollRPS=10000',
    'system.enableActivityEagerExecution=true',
  ].flatMap((value) => ['--dynamic-config-value', value]),
];
const START_TIMEOUT_MS = 60_000;
const POLL_MS = 20;

/** Runs Temporal's own server on loopback, with its files in `folder`. The caller must hold the folder alone. */
export async function startEmbeddedTemporal(folder: string, atPort?: number): Promise<EmbeddedTemporal> {
  const program = await findTemporalCli();
  const files = { database: join(folder, 'temporal.db'), pid: join(folder, 'pid'), log: join(folder, 'server.log') };
  const creating = join(folder, 'creating');
  await endOrphan(folder);
  // The server makes its schema only if the file is absent, so one left half made would never work.
  if (existsSync(creating)) rmSync(folder, { recursive: true });
  mkdirSync(folder, { recursive: true });
  if (!existsSync(files.database)) writeFileSync(creating, '');

  const host = '127.0.0.1';
  const port = atPort ?? (await getPort({ host }));
  const where = ['--ip', host, '--port', String(port), '--db-filename', files.database];
  const log = openSync(files.log, 'w');
  // In a group of its own, so that Ctrl-C lets the worker finish its calls before the server goes.
  const child = spawn(program, ['server', 'start-dev', '--headless', '--log-level', 'error', ...where, ...TUNING], {
    detached: true,
    stdio: ['ignore', log, log],
    // None of our secrets. Collecting garbage less often saves the server a sixth of its work.
    env: { PATH: process.env.PATH, HOME: process.env.HOME ?? folder, USER: 'ledgerun', GOGC: '400' },
  });
  closeSync(log);
  writeFileSync(files.pid, String(child.pid));
  const kill = (): boolean => child.kill('SIGKILL');
  process.once('exit', kill);

  const exited = once(child, 'exit');
  const stop = async (): Promise<void> => {
    // Its store commits durably, so it has nothing to save, and its own shutdown takes seconds.
    kill();
    await exited.catch(() => {});
    process.off('exit', kill);
    rmSync(files.pid, { force: true });
  };
  const failure = (what: string): LedgerunError =>
    new LedgerunError('setup', `Temporal's server ${what}. See ${files.log}`);
  const failed = exited.then(() =>
    child.killed ? new Promise<never>(() => {}) : Promise.reject(failure('has exited')),
  );
  try {
    if (!(await Promise.race([isReady(child, files.log), failed]))) throw failure('did not start');
  } catch (error) {
    await stop();
    throw error;
  }
  rmSync(creating, { force: true });
  return { address: `${host}:${port}`, failed, stop };
}

/** The CLI prints the server's address once it answers. */
function isReady(child: ChildProcess, log: string): Promise<boolean> {
  return eventually(() => child.exitCode !== null || /^(Temporal )?Server:/m.test(readFileSync(log, 'utf8'))).then(
    (settled) => settled && child.exitCode === null,
  );
}

/** Ends the server that a killed `dev` left behind. Its id may be another process's by now, hence the check. */
export async function endOrphan(folder: string): Promise<void> {
  const [pidFile, database] = [join(folder, 'pid'), join(folder, 'temporal.db')];
  const pid = existsSync(pidFile) ? Number(readFileSync(pidFile, 'utf8')) : 0;
  const isOurs = (): boolean => pid > 0 && commandLineOf(pid).includes(`--db-filename ${database} `);
  if (!isOurs()) return;
  process.kill(pid, 'SIGKILL');
  await eventually(() => !isOurs());
}

function commandLineOf(pid: number): string {
  if (process.platform !== 'linux') return String(spawnSync('ps', ['-ww', '-o', 'args=', '-p', String(pid)]).stdout);
  try {
    return readFileSync(`/proc/${pid}/cmdline`, 'utf8').replaceAll('\0', ' ');
  } catch {
    return '';
  }
}

async function eventually(isTrue: () => boolean): Promise<boolean> {
  for (const deadline = Date.now() + START_TIMEOUT_MS; Date.now() < deadline; await setTimeout(POLL_MS)) {
    if (isTrue()) return true;
  }
  return false;
}
