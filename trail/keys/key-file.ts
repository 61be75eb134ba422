import { randomBytes } from 'node:crypto';
import {
  closeSync,
  existsSync,
  fsyncSync,
  mkdirSync,
  openSync,
  readFileSync,
  renameSync,
  writeFileSync,
} from 'node:fs';
import { dirname } from 'node:path';
import { z } from 'zod';
import { LedgerunError, messageOf } from '../../core/errors.js';
import type { Database } from '../store/database.js';
import { Keyring } from './keyring.js';

const keyFile = z.object({
  version: z.literal(1),
  keys: z.array(z.object({ id: z.string().regex(/^\w+$/), secret: z.base64().length(44) })).min(1),
});

/**
 * Loads the keys, and proves that they are this store's. A key file is made only for a store that has never
 * had one: a new key over old data would look like a working system that can read nothing.
 */
export function openKeyring(database: Database, path: string): Promise<{ keyring: Keyring; storeId: string }> {
  return database.transaction(['key file'], async ({ sql }) => {
    const proof = await sql.selectFrom('meta').select('value').where('name', '=', 'store').executeTakeFirst();
    if (!existsSync(path)) {
      if (proof) throw keyError(`The key file ${path} is missing, and ${database.name} cannot be read without it.`);
      create(path);
    }
    const keyring = read(path);
    if (proof) {
      const { id, mac } = JSON.parse(proof.value) as { id: string; mac: string };
      if (!keyring.hasMac('store', id, mac)) throw keyError(`${path} is not the key file of ${database.name}.`);
      return { keyring, storeId: id };
    }
    const id = randomBytes(6).toString('hex');
    const value = JSON.stringify({ id, mac: keyring.mac('store', id) });
    await sql.insertInto('meta').values({ name: 'store', value }).execute();
    return { keyring, storeId: id };
  });
}

function read(path: string): Keyring {
  let text: string;
  try {
    text = readFileSync(path, 'utf8');
  } catch (error) {
    throw keyError(`The key file cannot be read: ${messageOf(error)}.`);
  }
  try {
    return new Keyring(keyFile.parse(JSON.parse(text)).keys);
  } catch {
    // The parser's own message would quote the secret.
    throw keyError(`${path} is not a ledgerun key file.`);
  }
}

function create(path: string): void {
  const keys = [{ id: randomBytes(4).toString('hex'), secret: randomBytes(32).toString('base64') }];
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  writeFileSync(`${path}.new`, `${JSON.stringify({ version: 1, keys }, null, 2)}\n`, { mode: 0o600, flush: true });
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
