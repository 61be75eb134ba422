import { existsSync, statSync, watch } from 'node:fs';
import { constants, hostname, tmpdir } from 'node:os';
import { dirname, resolve } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import type { Sandbox } from '../../activities/sandbox/walls.js';
import { sandbox } from '../../activities/sandbox.js';
import type { Client, RunView } from '../../client/index.js';
import { isLedgerunError, LedgerunError } from '../../core/errors.js';
import type { ExitRequest, ProcessRequest, ProcessSetup } from '../../core/schemas/gateway.js';
import { type Common, connect, dataFolder, serverOf } from '../options.js';
import { runStatus } from '../output/run.js';
import { dim, note, paint } from '../output/text.js';
import { pastProxies, withoutSecrets } from './exec/environment.js';
import { findExecutable } from './exec/executable.js';
import { type Held, hold } from './exec/held.js';

export interface ExecOptions extends Common {
  agent?: string;
  unconfined?: boolean;
  writable?: string[];
  hide?: string[];
  env?: string[];
  quiet?: boolean;
}

const RETRY_MS = 250;
const OVERLAP_MS = 1000;
const EXIT_TRIES = 20;

/** Runs a command as a run of its own, and exits as it does. */
export async function exec(
  [command = '', ...args]: string[],
  launch: Omit<ProcessRequest, 'agent' | 'process'>,
  options: ExecOptions,
): Promise<void> {
  const client = connect(options);
  const [setup, { path, ...executable }] = await Promise.all([
    client.processes.setup({ agent: options.agent }),
    findExecutable(command),
  ]);
  const confined = !options.unconfined && !setup.nested;
  const { prefix, fragile } = confined ? confine(setup, options) : { prefix: [], fragile: [] };
  const url = serverOf(options).url.replace(/\/+$/, '');
  const env = withoutSecrets(process.env, setup.secrets, options.env ?? []);
  const held = await hold(prefix, [path, ...args], { ...env, ...pastProxies(env, url) });
  const facts = { ...executable, args, pid: held.pid, cwd: process.cwd(), host: hostname(), confined };
  const { run, tokens, paths } = await client.processes.launch({ ...launch, agent: setup.agent, process: facts });

  const tell = (text: string): void => void (options.quiet || options.json || note(text));
  if (options.json) note(JSON.stringify({ id: run.id, pid: held.pid }));
  tell(dim(`${run.id}, as agent ${setup.agent}${options.unconfined ? ', unconfined' : ''}`));
  passSignals(held, confined);
  guard(held, fragile);
  const done = new AbortController();
  void beat(client, run, done.signal, tell);
  // Two that overlap, so that the server always has one open whose end shows the launcher's.
  void setTimeout(OVERLAP_MS).then(() => beat(client, run, done.signal, () => {}));
  held.release({ ...tokens, ...Object.fromEntries(Object.entries(paths).map(([name, path]) => [name, url + path])) });

  const exit = await held.exited;
  const ended = await reportExit(client, run.id, exit).finally(() => done.abort());
  for (const id of ended?.unsettled ?? [])
    tell(paint('yellow', `A write's outcome is unknown. Check the vendor, then: ledgerun settle ${id}`));
  const code = exit.code ?? 128 + constants.signals[exit.signal as NodeJS.Signals];
  process.exitCode = code || Number(ended?.status !== 'completed');
}

function confine({ hidden, readOnly }: ProcessSetup, options: ExecOptions): Sandbox {
  const own = [dataFolder(options), '.ledgerun', process.env.LEDGERUN_KEY_FILE ?? ''].filter(existsSync);
  for (const path of [...(options.hide ?? []), ...(options.writable ?? [])]) {
    if (!statSync(path, { throwIfNoEntry: false }))
      throw new LedgerunError('invalid', `There is no ${path} to hide or to write to. Make it first.`);
  }
  const cwd = process.cwd();
  try {
    return sandbox({
      cwd,
      hidden: [...hidden, ...own, ...(options.hide ?? [])].map((path) => resolve(path)),
      readOnly,
      writable: [cwd, tmpdir(), ...(options.writable ?? [])],
      network: true,
    });
  } catch (error) {
    if (!isLedgerunError(error)) throw error;
    throw new LedgerunError(
      'setup',
      `${error.message}\nWith --unconfined, the process can read every secret and approve its own calls.`,
    );
  }
}

/** A confined process is outside the terminal's session. An unconfined one gets the terminal's signals itself. */
function passSignals(held: Held, confined: boolean): void {
  for (const signal of ['SIGINT', 'SIGQUIT', 'SIGWINCH', 'SIGTERM', 'SIGHUP'] as const) {
    const comesFromTerminal = signal !== 'SIGTERM' && signal !== 'SIGHUP' && process.stdin.isTTY;
    process.on(signal, () => void ((confined || !comesFromTerminal) && held.kill(signal)));
  }
  // Ctrl-Z would stop the launcher, and leave the process running.
  if (confined) process.on('SIGTSTP', () => {});
}

function guard(held: Held, fragile: string[]): void {
  for (const path of fragile) {
    const ino = statSync(path, { throwIfNoEntry: false })?.ino;
    watch(dirname(path), () => {
      if (statSync(path, { throwIfNoEntry: false })?.ino === ino) return;
      held.kill('SIGKILL');
      note(
        `${path} was replaced, which the sandbox cannot hide, so the process is stopped. Rotate it again, and move it to a folder of its own.`,
      );
    }).unref();
  }
}

/** Keeps the token alive, and says what the run waits for, since the process may only seem to hang. */
async function beat(client: Client, started: RunView, done: AbortSignal, tell: (text: string) => void): Promise<void> {
  for (let before = started; !done.aborted;) {
    const run = await client.processes.heartbeat(started.id, done).catch(() => setTimeout(RETRY_MS, before));
    if (runStatus(run) !== runStatus(before) && run.status !== 'running' && !done.aborted) {
      const hint = run.waitingFor.includes('approval') ? `approvals --run ${run.id}` : `show ${run.id}`;
      tell(`${run.id} is ${runStatus(run)}. See: ledgerun ${hint}`);
    }
    before = run;
  }
}

async function reportExit(client: Client, runId: string, exit: ExitRequest): Promise<RunView | undefined> {
  for (let tries = 1; ; tries++) {
    try {
      return await client.processes.exit(runId, exit);
    } catch (error) {
      if (!isLedgerunError(error)) throw error;
      if (error.code !== 'unavailable' || tries === EXIT_TRIES)
        return void note(`The end of ${runId} is not recorded. ${error.message}`);
      await setTimeout(RETRY_MS);
    }
  }
}
