import { execFileSync, fork } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

export interface Contender<Result> {
  measure(workload: object): Promise<Result>;
  stop(): void;
}

export const here = (path: string): string => fileURLToPath(new URL(path, import.meta.url));

export function installPeers(): void {
  if (!existsSync(here('peer/node_modules/@restatedev')))
    execFileSync('npm', ['ci'], { cwd: here('peer'), stdio: ['ignore', 2, 2] });
}

/** Each contender is a process of its own, which lies idle while the other is measured. `under` is a command to run it in. */
export async function startContender<Result>(
  script: string,
  args: string[],
  under: string[] = [],
): Promise<Contender<Result>> {
  const profile = process.env.BENCH_PROFILE ? ['--cpu-prof'] : [];
  const loader = script.endsWith('.ts') ? [here('../node_modules/.bin/jiti')] : [];
  const [execPath, ...execArgv] = [...under, process.execPath, '--no-warnings', ...profile, ...loader];
  const child = fork(here(script), args, { execPath, execArgv, stdio: ['ignore', 2, 2, 'ipc'] });
  const died = once(child, 'exit').then(() => Promise.reject(new Error(`${script} has exited.`)));
  died.catch(() => {});
  const reply = async (): Promise<Result> => (await Promise.race([once(child, 'message'), died]))[0];
  await reply();
  return {
    measure: (workload) => {
      child.send(workload);
      return reply();
    },
    stop: () => child.disconnect(),
  };
}
