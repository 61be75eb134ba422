import type { Sql } from './database.js';

/** The store's few single values, by name. */
export async function readMeta(sql: Sql, name: string): Promise<string | undefined> {
  return (await sql.selectFrom('meta').select('value').where('name', '=', name).executeTakeFirst())?.value;
}

export async function writeMeta(sql: Sql, name: string, value: string): Promise<void> {
  await sql
    .insertInto('meta')
    .values({ name, value })
    .onConflict((conflict) => conflict.column('name').doUpdateSet({ value }))
    .execute();
}

/** Leaves a value that is there as it is. */
export async function addMeta(sql: Sql, name: string, value: string): Promise<void> {
  await sql
    .insertInto('meta')
    .values({ name, value })
    .onConflict((conflict) => conflict.doNothing())
    .execute();
}
