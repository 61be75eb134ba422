import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import which from 'which';
import { LedgerunError, messageOf } from '../../core/errors.js';
import { sha256 } from '../../trail/keys/crypto.js';

const VERSION = '1.7.0';
const RELEASE = `https://github.com/temporalio/cli/releases/download/v${VERSION}`;
const DOWNLOAD_TIMEOUT_MS = 600_000;

async function cachedCli(): Promise<string> {
  // It throws as it loads for a user without a home, such as a worker's in a container.
  const { default: envPaths } = await import('env-paths').catch(() => {
    throw new LedgerunError(
      'setup',
      'This user has no home for the Temporal CLI. Set HOME, LEDGERUN_TEMPORAL_CLI or TEMPORAL_ADDRESS.',
    );
  });
  return join(envPaths('ledgerun', { suffix: '' }).cache, `temporal-${VERSION}`, 'temporal');
}

/** From LEDGERUN_TEMPORAL_CLI, PATH or the user's cache. */
export async function installedTemporalCli(): Promise<string | undefined> {
  const setting = process.env.LEDGERUN_TEMPORAL_CLI;
  const onPath = which.sync(setting || 'temporal', { nothrow: true });
  if (onPath) return onPath;
  if (setting)
    throw new LedgerunError(
      'setup',
      `LEDGERUN_TEMPORAL_CLI is ${setting}, which is not a program. Correct or unset it.`,
    );
  return [await cachedCli()].find(existsSync);
}

/** Installs it into the cache if need be. */
export async function findTemporalCli(): Promise<string> {
  return (await installedTemporalCli()) ?? install(await cachedCli()).then(cachedCli);
}

async function install(target: string): Promise<void> {
  const conda = ['micromamba', 'mamba', 'conda'].map((name) => which.sync(name, { nothrow: true })).find(Boolean);
  const source = conda ? 'conda-forge' : RELEASE;
  process.stderr.write(`Installing the Temporal CLI ${VERSION} from ${source} into ${dirname(target)}, once.\n`);
  let scratch: string | undefined;
  try {
    mkdirSync(dirname(target), { recursive: true });
    scratch = mkdtempSync(`${target}-`);
    // Renamed last, so that a broken or concurrent install never leaves half a program.
    renameSync(await (conda ? fromConda(conda, scratch) : fromRelease(scratch)), target);
  } catch (error) {
    throw new LedgerunError(
      'setup',
      `The Temporal CLI could not be installed from ${source}: ${messageOf((error as Error).cause ?? error)}. ` +
        'Install it yourself (`brew install temporal`, or https://docs.temporal.io/cli#install) and put it on PATH, ' +
        'or set LEDGERUN_TEMPORAL_CLI to it.',
    );
  } finally {
    if (scratch) rmSync(scratch, { recursive: true, force: true });
  }
}

async function fromConda(conda: string, scratch: string): Promise<string> {
  const prefix = join(scratch, 'env');
  const channel = ['--override-channels', '--channel', 'conda-forge'];
  await run(conda, ['create', '--yes', '--quiet', '--prefix', prefix, ...channel, `temporalio-cli=${VERSION}`]);
  return join(prefix, 'bin', 'temporal');
}

async function fromRelease(scratch: string): Promise<string> {
  const name = `temporal_cli_${VERSION}_${process.platform}_${process.arch === 'x64' ? 'amd64' : process.arch}.tar.gz`;
  const checksums = String(await download('checksums.txt'));
  const archive = await download(name);
  if (!checksums.includes(`${sha256(archive)}  ${name}`)) throw new Error(`${name} does not match its checksum`);
  writeFileSync(join(scratch, name), archive);
  await run('tar', ['-xzf', join(scratch, name), '-C', scratch, 'temporal']);
  return join(scratch, 'temporal');
}

async function download(name: string): Promise<Buffer> {
  const response = await fetch(`${RELEASE}/${name}`, { signal: AbortSignal.timeout(DOWNLOAD_TIMEOUT_MS) });
  if (!response.ok) throw new Error(`${name} gave status ${response.status}`);
  return Buffer.from(await response.arrayBuffer());
}

async function run(program: string, args: string[]): Promise<void> {
  const [code] = await once(spawn(program, args, { stdio: ['ignore', 2, 2] }), 'exit');
  if (code !== 0) throw new Error(`${program} exited with ${code}`);
}
