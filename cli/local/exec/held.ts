import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import type { Duplex } from 'node:stream';
import { LedgerunError } from '../../../core/errors.js';
import type { ExitRequest } from '../../../core/schemas/gateway.js';
import { quote } from '../../../core/text/shell.js';

export interface Held {
  pid: number;
  exited: Promise<ExitRequest>;
  /** Lets the program begin, with these variables. */
  release(variables: Record<string, string>): void;
  kill(signal: NodeJS.Signals): void;
}

// If the launcher dies first, the shell reads nothing and the program never runs.
const SCRIPT = 'echo >&3; IFS= read -r ledgerun <&3 || exit 125; eval "$ledgerun"; unset ledgerun; exec "$@" 3<&-';

/** Starts a process that waits, so that its id is on record before its first instruction, and no token is in a command line. */
export async function hold(prefix: string[], command: string[], env: NodeJS.ProcessEnv): Promise<Held> {
  const [program, ...args] = [...prefix, '/bin/sh', '-c', SCRIPT, 'sh', ...command];
  const isConfined = prefix.length > 0;
  const child = spawn(program as string, args, {
    env,
    stdio: ['inherit', 'inherit', 'inherit', 'pipe'],
    detached: isConfined,
  });
  const pipe = (child.stdio[3] as Duplex).on('error', () => {});
  const exited = once(child, 'exit').then(([code, signal]) => ({ code, signal }));
  if (!(await Promise.race([once(pipe, 'data'), exited.then(() => undefined)])))
    throw new LedgerunError('setup', 'The sandbox did not start. Its own message is above.');

  // bubblewrap starts a reaper in a session of its own, and that starts the shell.
  const leader = isConfined && process.platform === 'linux' ? childOf(child.pid as number) : (child.pid as number);
  return {
    pid: leader === child.pid ? leader : childOf(leader),
    exited,
    release: (variables) =>
      void pipe.end(
        `export ${Object.entries(variables)
          .map(([name, value]) => `${name}=${quote(value)}`)
          .join(' ')}\n`,
      ),
    kill(signal) {
      try {
        if (child.exitCode === null) process.kill(isConfined ? -leader : leader, signal);
      } catch {
        // It has just exited.
      }
    },
  };
}

function childOf(pid: number): number {
  return Number.parseInt(readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8'), 10);
}
