import { setImmediate } from 'node:timers/promises';
import type { Kysely, RawBuilder } from 'kysely';
import type { Tables } from './tables.js';

export type Sql = Kysely<Tables>;

export interface Connection {
  readonly sql: Sql;
  /** Plain SQL with `?` for each value. For the statements of every call, which cost more to build than to run. */
  execute<Row>(text: string, values: unknown[]): Promise<Row[]>;
}

/** All that differs between SQLite and PostgreSQL. Every query is written once, for both. */
export interface Database extends Connection {
  /** The database's clock, in milliseconds since 1970. */
  readonly now: RawBuilder<number>;
  readonly binaryType: 'blob' | 'bytea';
  /** Ends a query whose rows are to be changed, and leaves out those that a transaction holds. */
  readonly skipLocked: RawBuilder<unknown>;
  /**
   * Runs `work` in a transaction that holds the named locks, and commits durably. `now` is read once the
   * locks are held.
   */
  transaction<T>(locks: string[], work: (connection: Connection, now: number) => Promise<T>): Promise<T>;
  /** Removes what the database still holds of rows that were overwritten, as far as it can. */
  purge(): Promise<void>;
  /** Whether the database or its driver raised this error. */
  raised(error: unknown): boolean;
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

/** For a long job, between its pages. SQLite answers without yielding, so the job would hold up leases and calls. */
export function breathe(): Promise<void> {
  return setImmediate();
}

/** Slices of rows that stay below both databases' limit on parameters. */
export function* slices<T>(rows: readonly T[], size = 500): Generator<T[]> {
  for (let start = 0; start < rows.length; start += size) yield rows.slice(start, start + size);
}

/** Inserts rows, or with `changing` updates those columns of the rows whose `id` is there. */
export async function insert<Table extends keyof Tables>(
  connection: Connection,
  table: Table,
  rows: Tables[Table][],
  changing: (keyof Tables[Table] & string)[] = [],
): Promise<void> {
  const columns = Object.keys(rows[0] ?? {}) as (keyof Tables[Table] & string)[];
  const updates = changing.map((column) => `${column} = excluded.${column}`);
  const onConflict = updates.length > 0 ? `on conflict (id) do update set ${updates}` : '';
  for (const some of slices(rows)) {
    const tuples = Array(some.length).fill(`(${columns.map(() => '?')})`);
    const values = some.flatMap((row) => columns.map((column) => row[column]));
    await connection.execute(`insert into ${table} (${columns}) values ${tuples} ${onConflict}`, values);
  }
}
