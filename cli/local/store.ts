import { resolve } from 'node:path';
import { LedgerunError } from '../../core/errors.js';
import type { Verification } from '../../core/schemas/trust.js';
import { pauseAfterRestore } from '../../trail/acts/restore.js';
import { OPERATOR } from '../../trail/identities.js';
import { rotateKeys } from '../../trail/keys/rotate.js';
import { isPostgres } from '../../trail/store/database.js';
import { asOutage } from '../../trail/store/outage.js';
import { Trail } from '../../trail/trail.js';
import { ownCheckpoints, verifyStore } from '../../trail/verify.js';
import { locateStore } from '../../worker/data-folder.js';
import { type Common, dataFolder } from '../options.js';
import { count, print } from '../output/text.js';

export function verify(options: Common & { run?: string }, checkpoints: string[]): Promise<Verification> {
  return withTrail(options, false, (trail) =>
    verifyStore(trail, { runId: options.run, earlier: ownCheckpoints(trail, checkpoints) }),
  );
}

export function publicKeys(options: Common): Promise<string[]> {
  return withTrail(options, false, async ({ log }) => log.signers.map(({ text }) => text));
}

export async function rotate(options: Common & { signing?: boolean; stage?: boolean }): Promise<void> {
  const { keyFile } = locateStore(dataFolder(options), { create: false });
  const result = await withTrail(options, false, (trail) => rotateKeys(trail, keyFile, options));
  const next = options.stage
    ? 'Copy it to every machine, and then run `ledgerun keys rotate`.'
    : 'Back it up again, and copy it to every other machine.';
  const signing = options.signing ? ' It signs too: give auditors what `ledgerun keys public` then prints.' : '';
  print(
    options,
    result,
    ({ keyId }) => `${keyFile} has the ${options.stage ? 'staged' : 'new'} key ${keyId}. ${next}${signing}`,
  );
}

export async function backupTo(dir: string, options: Common): Promise<void> {
  const { keyFile } = embedded(options, false, 'Back it up with pg_dump.');
  const result = await (await import('../../worker/backup.js')).backup(dataFolder(options), resolve(dir));
  print(
    options,
    result,
    ({ files }) =>
      `Copied ${files.join(' and ')} to ${dir}. It cannot be read without ${keyFile}: keep a copy of that somewhere else.`,
  );
}

export async function restoreFrom(dir: string | undefined, options: Common): Promise<void> {
  const result =
    dir === undefined
      ? { paused: await withTrail(options, false, (trail) => pauseAfterRestore(trail, OPERATOR, null)), replaced: null }
      : await (await import('../../worker/backup.js')).restore(
          resolve(dir),
          dataFolder(options),
          embedded(options, true, 'Use pg_restore, and then `ledgerun restore` alone.').keyFile,
        );
  print(options, result, ({ paused, replaced }) =>
    [
      paused.length === 0
        ? 'Restored. No run was open.'
        : `Paused ${count(paused.length, 'open run')}. Check at the vendors what each did since the backup, then: ledgerun resume RUN --reason …`,
      ...paused,
      'Runs from after the backup are gone, with their idempotency keys. Launching one again repeats its writes.',
      "The log no longer extends the checkpoints from after the backup. Keep those, and give the config's `checkpoints` a new place.",
      'Erasures, holds, revoked tokens and locks from after the backup must be made again. Nothing expires for 7 days.',
      ...(replaced
        ? [`What was there is now in ${replaced}. It shows what happened since: remove it once you have checked that.`]
        : []),
    ].join('\n'),
  );
}

function embedded(options: Common, create: boolean, fix: string): { keyFile: string } {
  const store = locateStore(dataFolder(options), { create });
  if (isPostgres(store.database)) throw new LedgerunError('invalid', `The store is PostgreSQL. ${fix}`);
  return store;
}

export async function withTrail<T>(options: Common, create: boolean, work: (trail: Trail) => Promise<T>): Promise<T> {
  const trail = await Trail.open(locateStore(dataFolder(options), { create }));
  try {
    return await work(trail);
  } catch (error) {
    throw asOutage(trail.database, error);
  } finally {
    await trail.close();
  }
}
