import { existsSync, mkdirSync, readdirSync, realpathSync, renameSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { LedgerunError, messageOf } from '../core/errors.js';
import { isPostgres } from '../trail/store/database.js';
import type { TrailLocation } from '../trail/trail.js';

/** How the names of the folders begin into which restores have moved earlier stores. */
export const REPLACED = 'replaced-';

export const isReplaced = (folder: string): boolean => /^replaced-\d{13}$/.test(basename(folder));

/** Makes the folder, for its owner's eyes only and out of git's. Returns its real path. */
export function prepareDataFolder(folder: string): string {
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    if (readdirSync(folder).length === 0) writeFileSync(join(folder, '.gitignore'), '*\n');
    return realpathSync(folder);
  } catch (error) {
    throw new LedgerunError(
      'setup',
      `The data folder cannot be made: ${messageOf(error)}. Choose another with --data.`,
    );
  }
}

/** The store that the environment names, or else the one in the data folder. */
export function storeFromEnv(folder: string): TrailLocation {
  const { LEDGERUN_DATABASE_URL: url, LEDGERUN_KEY_FILE: keyFile } = process.env;
  if (url && !isPostgres(url))
    throw new LedgerunError(
      'setup',
      'LEDGERUN_DATABASE_URL must start with postgres://. For SQLite, unset it and use --data.',
    );
  const home = isReplaced(folder) ? dirname(folder) : folder;
  return { database: url || join(folder, 'ledgerun.db'), keyFile: keyFile || join(home, 'keys.json') };
}

/** The same, ready to be opened: it must exist, unless it may be created. */
export function locateStore(folder: string, { create }: { create: boolean }): TrailLocation {
  const store = storeFromEnv(folder);
  const isShared = isPostgres(store.database);
  if (create && !(isShared && process.env.LEDGERUN_KEY_FILE)) prepareDataFolder(folder);
  if (create || existsSync(isShared ? store.keyFile : store.database)) return store;
  throw new LedgerunError(
    'setup',
    isShared
      ? `There is no key file ${store.keyFile}. Set LEDGERUN_KEY_FILE.`
      : `There is no store in ${folder}. Name its folder with --data, or set LEDGERUN_DATABASE_URL.`,
  );
}

/** The store of forks and evaluations. */
export function labStore(dataFolder: string): TrailLocation & { folder: string } {
  const folder = join(dataFolder, 'lab');
  return { folder, database: join(folder, 'ledgerun.db'), keyFile: join(folder, 'keys.json') };
}

/** Holds the folder for this process. The system drops the lock when the process dies, however it dies. */
export function lockDataFolder(folder: string): () => void {
  let lock: Sqlite.Database | undefined;
  try {
    lock = new Sqlite(join(folder, 'dev.lock'), { timeout: 500 });
    lock.exec('begin exclusive');
    return () => void lock?.close();
  } catch (error) {
    lock?.close();
    const busy = (error as { code?: string }).code === 'SQLITE_BUSY';
    const cause = busy
      ? `Another \`ledgerun dev\` is using ${folder}. Stop it,`
      : `${folder} cannot be locked: ${messageOf(error)}. Fix that,`;
    throw new LedgerunError('setup', `${cause} or choose another folder with --data.`);
  }
}

/** A reader finds the old text or the new, never a part. */
export function writePrivately(path: string, text: string): void {
  writeFileSync(`${path}.new`, text, { mode: 0o600 });
  renameSync(`${path}.new`, path);
}
