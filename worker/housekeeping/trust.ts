import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { TrustSettings } from '../../core/definitions/trust.js';
import { toMs } from '../../core/duration.js';
import type { Log } from '../../core/log.js';
import { periodOf } from '../../core/state/retention.js';
import { expire } from '../../trail/acts/erase.js';
import { sha256 } from '../../trail/keys/crypto.js';
import type { Sealed } from '../../trail/seal/log.js';
import type { Trail } from '../../trail/trail.js';
import type { Cleanup } from '../cleanup.js';
import { repeat, repeatToTheEnd } from './repeat.js';

const SEAL_MS = 1000;
const KEYS_MS = 1000;
const EXPIRY_MS = 60_000;
const REST_MS_PER_RUN = 1000;
const MAX_REST_MS = 3_600_000;
const COPY_TIMEOUT_MS = 10_000;

/** Seals, copies checkpoints, takes up rotated keys, and erases what has expired. Any number of processes may. */
export function keepTrust(trail: Trail, { checkpoints, retention }: TrustSettings, log: Log, cleanup: Cleanup): void {
  const always = (name: string, ms: number, work: () => Promise<void>): void =>
    cleanup.add(repeatToTheEnd(name, ms, log, work));
  for (const target of checkpoints?.to ?? []) {
    let copied = 0;
    // A URL may hold a secret.
    always(
      `copy a checkpoint to ${isUrl(target) ? new URL(target).origin : target}`,
      toMs(checkpoints?.every ?? '1m'),
      async () => {
        const checkpoint = await trail.log.checkpoint();
        if (checkpoint.size !== copied) await copy(checkpoint, target);
        copied = checkpoint.size;
      },
    );
  }
  always('seal the journal', SEAL_MS, async () => {
    for (const { runId, message } of await trail.log.seal()) log.error({ runId }, `It is not sealed. ${message}`);
  });
  cleanup.add(repeat('read the key file', KEYS_MS, log, async () => trail.keyring.reload()));
  const expiryMs = Math.max(SEAL_MS, Math.min(EXPIRY_MS, periodOf(retention, 'transcript')));
  let restUntil = 0;
  const expireSome = async (): Promise<void> => {
    if (performance.now() < restUntil) return;
    // Each run that is held is read again at every look.
    const held = await expire(trail, retention);
    restUntil = performance.now() + Math.min(MAX_REST_MS, held * REST_MS_PER_RUN);
  };
  cleanup.add(repeat('erase expired content', expiryMs, log, expireSome));
}

function isUrl(target: string): boolean {
  return /^https?:\/\//i.test(target);
}

async function copy({ note, size, root }: Sealed, target: string): Promise<void> {
  if (isUrl(target)) {
    const response = await fetch(target, {
      method: 'POST',
      body: note,
      redirect: 'error',
      signal: AbortSignal.timeout(COPY_TIMEOUT_MS),
    });
    await response.body?.cancel();
    if (!response.ok) throw new Error(`It answered ${response.status}.`);
    return;
  }
  await mkdir(target, { recursive: true });
  // The root is in the name, so that a log which was rolled back overwrites none of its earlier self.
  const file = join(target, `${String(size).padStart(12, '0')}-${sha256(root).slice(0, 8)}.checkpoint`);
  await writeFile(file, note, { flag: 'wx', flush: true }).catch((error: NodeJS.ErrnoException) =>
    error.code === 'EEXIST' ? undefined : Promise.reject(error),
  );
}
