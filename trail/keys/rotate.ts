import { DEFAULT_TENANT, OPERATOR } from '../identities.js';
import { recordAdmin } from '../journal/admin-chain.js';
import type { Trail } from '../trail.js';
import { addKey, proveKeys } from './key-file.js';

const KEYS_PER_COMMIT = 500;

/** Adds a master key, or puts a staged one to work, and wraps every data key in it. The old ones stay, for their MACs. */
export async function rotateKeys(
  trail: Trail,
  keyFile: string,
  options: { signing?: boolean; stage?: boolean },
): Promise<{ keyId: string; rewrapped: number }> {
  const { database, keyring, journal } = trail;
  const key = await database.transaction(['key file'], async ({ sql }) => {
    const added = addKey(keyFile, options);
    keyring.reload();
    // From here on, an older copy of the file stops a start.
    await proveKeys(sql, keyring, trail.id);
    return added;
  });
  if (options.stage) return { keyId: key.id, rewrapped: 0 };

  await recordAdmin(journal, DEFAULT_TENANT, OPERATOR, 'keys.rotated', { keyId: key.id, signing: key.signs ?? false });
  let rewrapped = 0;
  for (let after: string | undefined = ''; after !== undefined;) {
    const from: string = after;
    after = await database.transaction([], async ({ sql }) => {
      const rows = await sql
        .selectFrom('keys')
        .selectAll()
        .where('owner', '>=', from)
        .where('key_id', '<>', key.id)
        .orderBy('owner')
        .limit(KEYS_PER_COMMIT)
        .execute();
      for (const row of rows.filter(({ wrapped }) => wrapped.some(Boolean))) {
        const { key_id, wrapped } = keyring.rewrap(row);
        // Only if it is as we read it, or this would bring back a key that has just been erased.
        await sql
          .updateTable('keys')
          .set({ key_id, wrapped })
          .where('owner', '=', row.owner)
          .where('purpose', '=', row.purpose)
          .where('wrapped', '=', row.wrapped)
          .execute();
        rewrapped++;
      }
      return rows.length < KEYS_PER_COMMIT ? undefined : rows.at(-1)?.owner;
    });
  }
  await database.purge();
  return { keyId: key.id, rewrapped };
}
