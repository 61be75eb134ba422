import { randomBytes } from 'node:crypto';
import {
  chownSync,
  closeSync,
  existsSync,
  fsyncSync,
  mkdirSync,
  openSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname } from 'node:path';
import { z } from 'zod';
import { LedgerunError, messageOf } from '../../core/errors.js';
import type { Database, Sql } from '../store/database.js';
import { readMeta, writeMeta } from '../store/meta.js';
import { Keyring, type MasterKey } from './keyring.js';

const keyFile = z.object({
  version: z.literal(1),
  keys: z
    .array(
      z.object({
        id: z.string().regex(/^\w+$/),
        secret: z.base64().length(44),
        signs: z.boolean().optional(),
        staged: z.boolean().optional(),
      }),
    )
    .refine((keys) => keys.some(({ staged }) => !staged)),
});

/**
 * Loads the keys, and proves that they are this store's. A key file is made only for a store that has never
 * had one: a new key over old data would look like a working system that can read nothing.
 */
export function openKeyring(database: Database, path: string): Promise<{ keyring: Keyring; storeId: string }> {
  return database.transaction(['key file'], async ({ sql }) => {
    const proof = await readMeta(sql, 'store');
    const hasData = proof ?? (await sql.selectFrom('events').select('seq').limit(1).executeTakeFirst());
    if (!existsSync(path)) {
      if (hasData) throw keyError(`The key file ${path} is missing, and ${database.name} cannot be read without it.`);
      write(path, [newKey()]);
    }
    const keyring = new Keyring(() => readKeyFile(path));
    const { id, mac } = proof
      ? (JSON.parse(proof) as { id: string; mac: string })
      : { id: randomBytes(6).toString('hex'), mac: '' };
    if (!hasData) await proveKeys(sql, keyring, id);
    else if (!keyring.hasMac('store', id, mac))
      throw keyError(`${path} is not the key file of ${database.name}, or is from before its last rotation.`);
    return { keyring, storeId: id };
  });
}

/** To a process whose key file is from before a rotation, sound events look forged. It must not say so on record. */
export async function requireCurrentKeys(sql: Sql, keyring: Keyring): Promise<void> {
  const { id, mac } = JSON.parse((await readMeta(sql, 'store')) as string) as { id: string; mac: string };
  if (!keyring.hasMac('store', id, mac))
    throw new LedgerunError(
      'setup',
      "The key file is from before the store's last rotation. Copy the newest one here.",
    );
}

export async function proveKeys(sql: Sql, keyring: Keyring, id: string): Promise<void> {
  await writeMeta(sql, 'store', JSON.stringify({ id, mac: keyring.mac('store', id) }));
}

/** A key that was staged is the next one, whatever else is asked. */
export function addKey(path: string, { signing, stage }: { signing?: boolean; stage?: boolean }): MasterKey {
  const keys = readKeyFile(path);
  const next = keys.find(({ staged }) => staged) ?? newKey();
  const key = { ...next, signs: next.signs || signing || undefined, staged: stage || undefined };
  write(realpathSync(path), [...keys.filter((one) => one !== next), key]);
  return key;
}

function newKey(): MasterKey {
  return { id: randomBytes(4).toString('hex'), secret: randomBytes(32).toString('base64') };
}

export function readKeyFile(path: string): MasterKey[] {
  let text: string;
  try {
    text = readFileSync(path, 'utf8');
  } catch (error) {
    throw keyError(`The key file cannot be read: ${messageOf(error)}.`);
  }
  let keys: MasterKey[];
  try {
    ({ keys } = keyFile.parse(JSON.parse(text)));
  } catch {
    // The parser's own message would quote the secret.
    throw keyError(`${path} is not a ledgerun key file.`);
  }
  if (statSync(path).mode & 0o077)
    throw new LedgerunError('setup', `Others can use the key file. Keep it to its owner: chmod 600 ${path}`);
  return keys;
}

function write(path: string, keys: MasterKey[]): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  rmSync(`${path}.new`, { force: true });
  writeFileSync(`${path}.new`, `${JSON.stringify({ version: 1, keys }, null, 2)}\n`, {
    mode: 0o600,
    flush: true,
    flag: 'wx',
  });
  // A rotation by root must not lock the service's own user out.
  const owner = statSync(path, { throwIfNoEntry: false });
  if (owner) chownSync(`${path}.new`, owner.uid, owner.gid);
  renameSync(`${path}.new`, path);
  // The name must survive a power cut too, before the store comes to depend on it.
  const folder = openSync(dirname(path), 'r');
  fsyncSync(folder);
  closeSync(folder);
}

function keyError(cause: string): LedgerunError {
  return new LedgerunError(
    'setup',
    `${cause} Restore the right file from your backup, or set LEDGERUN_KEY_FILE to it.`,
  );
}
