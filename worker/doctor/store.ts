import { accessSync, constants, existsSync, statfsSync } from 'node:fs';
import { dirname } from 'node:path';
import type { Config } from '../../core/definitions/config.js';
import { messageOf } from '../../core/errors.js';
import { count, formatMb, formatMs } from '../../core/text/format.js';
import { LOCKS, type Locks } from '../../trail/acts/locks.js';
import { liveWorkers } from '../../trail/coordination/lease.js';
import { readKeyFile } from '../../trail/keys/key-file.js';
import { allDamagedRuns } from '../../trail/queries/damage.js';
import { cannotOpen } from '../../trail/store/cannot-open.js';
import { type Database, isPostgres, openDatabase } from '../../trail/store/database.js';
import { STORE_VERSION, versionOfStore } from '../../trail/store/migrations.js';
import { Trail, type TrailLocation } from '../../trail/trail.js';
import type { Diagnoses } from './diagnoses.js';

const MAX_SKEW_MS = 2000;
const STUCK_TRIES = 3;
/** SQLite's log alone grows to half of this. */
const LEAST_FREE_BYTES = 64 * 2 ** 20;

export interface StoreFacts {
  id: string;
  location: TrailLocation;
  /** How many are alive. */
  workers: number;
  locks: Locks;
}

/** Gives nothing if the store is not set up. It makes and migrates nothing. */
export async function checkStore(
  found: Diagnoses,
  store: TrailLocation,
  config: Config | undefined,
): Promise<StoreFacts | undefined> {
  const isShared = isPostgres(store.database);
  if (existsSync(store.keyFile)) readKeyFile(store.keyFile);
  if (!isShared && !existsSync(store.database))
    return void found.add('ok', 'store', `The first start makes ${store.database}`);
  if (!isShared) checkDisk(found, dirname(store.database));
  const database = await openDatabase(store.database).catch((error: unknown) =>
    Promise.reject(cannotOpen(store.database, error)),
  );
  try {
    const version = await versionOfStore(database).catch((error: unknown) =>
      Promise.reject(cannotOpen(database.name, error)),
    );
    if (isShared) await checkPostgres(found, database);
    if (version < STORE_VERSION)
      return void found.add('ok', 'store', `The next start ${version > 0 ? 'migrates' : 'sets up'} ${database.name}`);
  } finally {
    await database.sql.destroy();
  }
  const trail = await Trail.open(store);
  try {
    found.add('ok', 'store', `${trail.database.name}, with the keys in ${store.keyFile}`);
    await checkTrail(found, trail);
    if (isShared && config && !config.checkpoints)
      found.add(
        'warning',
        'checkpoints',
        "A rollback of the whole database would not show. Set the config's `checkpoints` to a place that its operator cannot change.",
      );
    return {
      id: trail.id,
      location: store,
      workers: await liveWorkers(trail.database),
      locks: (await trail.queries.get<Locks>(LOCKS)) ?? {},
    };
  } finally {
    await trail.close();
  }
}

function checkDisk(found: Diagnoses, folder: string): void {
  try {
    accessSync(folder, constants.W_OK);
    const { bavail, bsize } = statfsSync(folder);
    if (bavail * bsize < LEAST_FREE_BYTES) throw new Error(`It has ${formatMb(bavail * bsize)} free`);
  } catch (error) {
    found.add('problem', 'disk', `${folder} needs room, and the right to write there. ${messageOf(error)}.`);
  }
}

async function checkPostgres(found: Diagnoses, database: Database): Promise<void> {
  const before = Date.now();
  const { now, fsync, readOnly, mayCreate } = await database.sql
    .selectNoFrom(({ fn, val }) => [
      database.now.as('now'),
      fn<string>('current_setting', [val('fsync')]).as('fsync'),
      fn<string>('current_setting', [val('transaction_read_only')]).as('readOnly'),
      fn<boolean | null>('has_schema_privilege', [fn('current_schema', []), val('create')]).as('mayCreate'),
    ])
    .executeTakeFirstOrThrow();
  const skewMs = Math.max(before - now, now - Date.now());
  const problems = [
    fsync === 'off' && 'PostgreSQL has fsync off, so a crash can lose the record of a call that left. Turn it on.',
    readOnly === 'on' && 'The database is read-only, as a replica is. Point LEDGERUN_DATABASE_URL at the primary.',
    !mayCreate &&
      (await versionOfStore(database)) < STORE_VERSION &&
      'This user cannot make tables. Grant it CREATE on the schema.',
    skewMs > MAX_SKEW_MS && `Its clock is ${formatMs(skewMs)} from this machine's. Keep both on NTP.`,
  ];
  for (const problem of problems) if (problem) found.add('problem', 'database', problem);
}

async function checkTrail(found: Diagnoses, { database: { sql }, log }: Trail): Promise<void> {
  await found.attempt('seal', () => log.checkpoint());
  const damaged = await allDamagedRuns(sql);
  if (damaged.length > 0)
    found.add(
      'problem',
      'journal',
      `${count(damaged.length, 'run')} could not be sealed or read. Run \`ledgerun verify\`.`,
    );
  const stuck = await sql
    .selectFrom('outbox')
    .select(['kind', sql.fn.countAll<number>().as('errands')])
    .where('tries', '>=', STUCK_TRIES)
    .groupBy('kind')
    .execute();
  for (const { kind, errands } of stuck)
    found.add(
      'warning',
      'outbox',
      `${count(errands, `${kind} errand`)} failed ${STUCK_TRIES} times or more. A worker's log says why.`,
    );
}
