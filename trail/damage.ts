import { sql as raw } from 'kysely';
import type { Sql } from './store/database.js';

const PREFIX = 'damaged:';

/** A chain that the sealer or a reader of the log had to pass over. Every figure lacks it from then on, and must say so. */
export async function noteDamage(sql: Sql, runId: string): Promise<void> {
  await sql
    .insertInto('meta')
    .values({ name: PREFIX + runId, value: runId })
    .onConflict((conflict) => conflict.doNothing())
    .execute();
}

export async function damagedRuns(sql: Sql, tenant: string): Promise<number> {
  const query = sql.selectFrom('meta').select('value').where('name', 'like', `${PREFIX}%`);
  return (await query.where(raw`(select tenant from runs where id = meta.value)`, '=', tenant).execute()).length;
}
