import { createReadStream, createWriteStream } from 'node:fs';
import { rename, rm } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { isLedgerunError, LedgerunError, messageOf } from '../../core/errors.js';
import type { ExportVerification } from '../../core/schemas/trust.js';
import { verifyExport } from '../../trail/export/verify.js';
import { type Common, connect } from '../options.js';
import { openCheckpoints, readCheckpoints, readKeys } from './checkpoints.js';

const MAX_PROOFS = 100;

export async function verifyFile(
  file: string,
  options: { key?: string[]; checkpoint?: string[] },
): Promise<ExportVerification> {
  const keys = readKeys(options.key);
  const earlier = openCheckpoints(await readCheckpoints(options.checkpoint), keys.length > 0 ? keys : null);
  try {
    return await verifyExport(createReadStream(file), keys, earlier);
  } catch (error) {
    throw (error as NodeJS.ErrnoException).syscall
      ? new LedgerunError('invalid', `${file} cannot be read: ${messageOf(error)}`)
      : error;
  }
}

/** The file appears only once it is whole. */
export async function exportTo(
  runId: string,
  options: Common & { out: string; content?: boolean; checkpoint?: string[] },
): Promise<ExportVerification> {
  const earlier = openCheckpoints(await readCheckpoints(options.checkpoint), null);
  const since = [...new Set(earlier.map(({ size }) => size))];
  if (since.length > MAX_PROOFS)
    throw new LedgerunError('invalid', `An export proves at most ${MAX_PROOFS} checkpoints. Give the latest.`);
  const lines = await connect(options).runs.export(runId, { content: options.content, since });
  const draft = `${options.out}.part`;
  try {
    await pipeline(lines, createWriteStream(draft, { mode: 0o600, flush: true }));
    const result = await verifyExport(createReadStream(draft), [], earlier);
    // An export that shows a fault is evidence of it, and is kept.
    await rename(draft, options.out);
    return result;
  } catch (error) {
    await rm(draft, { force: true });
    if (isLedgerunError(error)) throw error;
    const fix = (error as NodeJS.ErrnoException).syscall
      ? 'Check --out.'
      : `See the server's log, and run: ledgerun verify --run ${runId}`;
    throw new LedgerunError('unavailable', `The export broke off: ${messageOf(error)}. ${fix}`);
  }
}
