import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { createReadStream, realpathSync } from 'node:fs';
import { resolve } from 'node:path';
import { pipeline } from 'node:stream/promises';
import which from 'which';
import { LedgerunError } from '../../../core/errors.js';

export interface Executable {
  /** What is started. A program may go by the name of its link. */
  path: string;
  executable: string;
  sha256: string;
  signer: string | null;
}

export async function findExecutable(command: string): Promise<Executable> {
  const found = await which(command, { nothrow: true });
  if (!found)
    throw new LedgerunError(
      'invalid',
      `There is no program ${JSON.stringify(command)} that can be run. Check its name and PATH.`,
    );
  const executable = realpathSync(found);
  const hash = createHash('sha256');
  await pipeline(createReadStream(executable, { highWaterMark: 2 ** 20 }), hash);
  return { path: resolve(found), executable, sha256: hash.digest('hex'), signer: signerOf(executable) };
}

/** Linux does not sign programs. */
function signerOf(path: string): string | null {
  if (process.platform !== 'darwin' || spawnSync('/usr/bin/codesign', ['--verify', path]).status !== 0) return null;
  return /^Authority=(.{1,200})$/m.exec(String(spawnSync('/usr/bin/codesign', ['-dvv', path]).stderr))?.[1] ?? null;
}
