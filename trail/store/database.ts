import type { Kysely, RawBuilder } from 'kysely';
import type { Tables } from './tables.js';

export type Sql = Kysely<Tables>;

/** All that differs between SQLite and PostgreSQL. Every query is written once, on `sql`. */
export interface Database {
  readonly sql: Sql;
  /** The database's clock, in milliseconds since 1970. */
  readonly now: RawBuilder<number>;
  readonly binaryType: 'blob' | 'bytea';
  /**
   * Runs `work` in a transaction that holds the named locks, and commits durably. `now` is read once the
   * locks are held.
   */
  transaction<T>(locks: string[], work: (sql: Sql, now: number) => Promise<T>): Promise<T>;
  /** The database's name for messages, without a password. */
  readonly name: string;
}

/** Opens a `postgres://` URL, or else an SQLite file. Only the driver in use is loaded. */
export async function openDatabase(location: string): Promise<Database> {
  if (isPostgres(location)) return (await import('./postgres.js')).openPostgres(location);
  return (await import('./sqlite.js')).openSqlite(location);
}

export function isPostgres(location: string): boolean {
  return /^postgres(ql)?:\/\//i.test(location);
}

/** Slices of rows that stay below both databases' limit on parameters. */
export function* slices<T>(rows: readonly T[], size = 500): Generator<T[]> {
  for (let start = 0; start < rows.length; start += size) yield rows.slice(start, start + size);
}
