import { copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { LedgerunError, messageOf } from '../core/errors.js';
import { pauseAfterRestore } from '../trail/acts/restore.js';
import { OPERATOR } from '../trail/identities.js';
import { Trail } from '../trail/trail.js';
import { lockDataFolder, prepareDataFolder, REPLACED, writePrivately } from './data-folder.js';
import { endOrphan } from './temporal/embedded.js';

const [JOURNAL, TEMPORAL, MANIFEST] = ['ledgerun.db', 'temporal/temporal.db', 'backup.json'];
const LOCK_MS = 10_000;
const PAGES_AT_ONCE = 10_000;

/** Copies the embedded stores as they were at one moment, while they run. The key file is left out. */
export async function backup(folder: string, target: string): Promise<{ backupAt: string; files: string[] }> {
  if (existsSync(target) && readdirSync(target).length > 0)
    throw new LedgerunError('invalid', `${target} is not empty. Name a new folder.`);
  const files = [JOURNAL, TEMPORAL].filter((file) => existsSync(join(folder, file)));
  const open = (file: string): Sqlite.Database =>
    new Sqlite(join(folder, file), { fileMustExist: true, timeout: LOCK_MS });
  const [pause, sources] = [open(JOURNAL), files.map(open)];
  try {
    // While the journal stands still, Temporal can have seen nothing that it lacks. Each reader then keeps its moment.
    pause.exec('begin immediate');
    for (const source of sources) source.exec('begin').prepare('select count(*) from sqlite_master').get();
    const manifest = { backupAt: new Date().toISOString(), files };
    pause.exec('rollback');
    for (const [index, file] of files.entries()) {
      mkdirSync(dirname(join(target, file)), { recursive: true, mode: 0o700 });
      await sources[index]?.backup(join(target, file), { progress: () => PAGES_AT_ONCE });
    }
    // Last, so that a backup which broke off cannot pass for one.
    writePrivately(join(target, MANIFEST), JSON.stringify(manifest));
    return manifest;
  } catch (error) {
    throw new LedgerunError('setup', `The backup failed: ${messageOf(error)}. Remove ${target}, and try again.`);
  } finally {
    for (const connection of [pause, ...sources]) connection.close();
  }
}

/** Puts a backup in place, with every open run paused. What was there is moved aside. */
export async function restore(
  source: string,
  given: string,
  keyFile: string,
): Promise<{ paused: string[]; replaced: string | null }> {
  let backupAt: string;
  let files: string[];
  try {
    ({ backupAt, files } = JSON.parse(readFileSync(join(source, MANIFEST), 'utf8')));
  } catch {
    throw new LedgerunError('invalid', `${source} is not a whole backup: it has no readable ${MANIFEST}.`);
  }
  const folder = prepareDataFolder(given);
  const unlock = lockDataFolder(folder);
  const [draft, aside] = [join(folder, 'restoring'), join(folder, `${REPLACED}${Date.now()}`)];
  try {
    rmSync(draft, { recursive: true, force: true });
    for (const file of [JOURNAL, TEMPORAL].filter((one) => one === JOURNAL || files.includes(one))) {
      mkdirSync(dirname(join(draft, file)), { recursive: true });
      copyWhole(join(source, file), join(draft, file));
    }
    // On the copy, so that a wrong key or a crash leaves no store whose runs are not paused.
    const trail = await Trail.open({ database: join(draft, JOURNAL), keyFile });
    const paused = await pauseAfterRestore(trail, OPERATOR, backupAt).finally(() => trail.close());

    requireUnused(join(folder, JOURNAL));
    await endOrphan(join(folder, 'temporal'));
    const old = [JOURNAL, `${JOURNAL}-wal`, `${JOURNAL}-shm`, 'temporal'].filter((name) =>
      existsSync(join(folder, name)),
    );
    if (old.length > 0) mkdirSync(aside);
    for (const name of old) renameSync(join(folder, name), join(aside, name));
    for (const name of readdirSync(draft).sort().reverse()) renameSync(join(draft, name), join(folder, name));
    return { paused, replaced: old.length > 0 ? aside : null };
  } finally {
    rmSync(draft, { recursive: true, force: true });
    unlock();
  }
}

function copyWhole(source: string, target: string): void {
  let copy: Sqlite.Database | undefined;
  try {
    copyFileSync(source, target);
    copy = new Sqlite(target);
    const verdict = copy.pragma('page_count', { simple: true })
      ? copy.pragma('quick_check(1)', { simple: true })
      : 'It is empty';
    if (verdict !== 'ok') throw new Error(String(verdict));
  } catch (error) {
    throw new LedgerunError(
      'invalid',
      `${source} cannot be restored: ${messageOf(error)}. Nothing was changed. Use another backup.`,
    );
  } finally {
    copy?.close();
  }
}

/** A process that has the store open, even a frozen one, would go on in the file that is moved aside. */
function requireUnused(journal: string): void {
  let file: Sqlite.Database | undefined;
  try {
    file = new Sqlite(journal, { fileMustExist: true, timeout: 500 });
    file.pragma('locking_mode = exclusive');
    file.exec('begin exclusive');
  } catch (error) {
    // Any other error is of a store that is missing or broken, which is what a restore is for.
    if ((error as { code?: string }).code?.startsWith('SQLITE_BUSY'))
      throw new LedgerunError(
        'conflict',
        `A process is using ${journal}. Stop every worker and server, and try again.`,
      );
  } finally {
    file?.close();
  }
}
