import { sql as raw } from 'kysely';
import { requireCurrentKeys } from '../keys/key-file.js';
import type { Keyring } from '../keys/keyring.js';
import type { Sql } from '../store/database.js';
import { addMeta } from '../store/meta.js';

const PREFIX = 'damaged:';

/** A chain that the sealer or a reader of the log had to pass over. Every figure lacks it from then on, and must say so. */
export async function noteDamage(sql: Sql, keyring: Keyring, runId: string): Promise<void> {
  await requireCurrentKeys(sql, keyring);
  await addMeta(sql, PREFIX + runId, runId);
}

export async function damagedRuns(sql: Sql, tenant: string): Promise<number> {
  return (await noted(sql).where(raw`(select tenant from runs where id = meta.value)`, '=', tenant).execute()).length;
}

export async function allDamagedRuns(sql: Sql): Promise<string[]> {
  return (await noted(sql).execute()).map(({ value }) => value);
}

function noted(sql: Sql) {
  return sql.selectFrom('meta').select('value').where('name', 'like', `${PREFIX}%`);
}
