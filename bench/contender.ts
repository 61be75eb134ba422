import { execFileSync, fork } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import envPaths from 'env-paths';
import which from 'which';

export interface Contender<Result> {
  measure(workload: object): Promise<Result>;
  stop(): void;
}

export const here = (path: string): string => fileURLToPath(new URL(path, import.meta.url));

export function installPeers(): void {
  if (!existsSync(here('peer/node_modules/@restatedev')))
    execFileSync('npm', ['ci'], { cwd: here('peer'), stdio: ['ignore', 2, 2] });
}

/** Node 22.12 or newer, which the peer needs. ledgerun stays on the Node that its native modules were built for. */
export function findNode(): string {
  const [major = 0, minor = 0] = process.versions.node.split('.').map(Number);
  if (major > 22 || (major === 22 && minor >= 12)) return process.execPath;
  const prefix = join(envPaths('ledgerun', { suffix: '' }).cache, 'node-22');
  if (!existsSync(join(prefix, 'bin/node'))) {
    const conda = ['micromamba', 'mamba', 'conda'].find((name) => which.sync(name, { nothrow: true }));
    if (!conda) throw new Error('@temporalio/ai-sdk needs Node 22.12 or newer. Run the benchmark on that.');
    const args = [
      'create',
      '--yes',
      '--quiet',
      '--prefix',
      prefix,
      '--override-channels',
      '-c',
      'conda-forge',
      'nodejs=22',
    ];
    execFileSync(conda, args, { stdio: ['ignore', 2, 2] });
  }
  return join(prefix, 'bin/node');
}

/** Each contender is a process of its own, which lies idle while the other is measured. `under` is a command to run it in. */
export async function startContender<Result>(
  node: string,
  script: string,
  args: string[],
  under: string[] = [],
): Promise<Contender<Result>> {
  const profile = process.env.BENCH_PROFILE ? ['--cpu-prof'] : [];
  const loader = script.endsWith('.ts')
    ? [here('../node_modules/.bin/jiti')]
    : node === process.execPath
      ? []
      : ['--experimental-strip-types'];
  const [execPath, ...execArgv] = [...under, node, '--no-warnings', ...profile, ...loader];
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
