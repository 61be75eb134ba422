import { CompiledQuery, Kysely, PostgresDialect, sql } from 'kysely';
import pg from 'pg';
import { LedgerunError } from '../../core/errors.js';
import type { Connection, Database, Sql } from './database.js';
import { EVERYTHING, type Tables } from './tables.js';

const now = sql<number>`(extract(epoch from clock_timestamp()) * 1000)::bigint`;

// Set for each transaction, so that neither a server's defaults nor a connection pooler can weaken them.
// The timeout frees the locks of a worker that froze while holding them.
const settings = sql`
  set_config('synchronous_commit', case current_setting('synchronous_commit')
    when 'off' then 'on' else current_setting('synchronous_commit') end, true),
  set_config('idle_in_transaction_session_timeout', '5s', true)`;

export function openPostgres(url: string): Database {
  // The driver would take the rest of the password for a host, look that up, and print it.
  if (/#|\/\/[^@/?]*\/[^?]*@|\/\/[^?]*\/[^?]*@[^?]*\/|[?&][^=&]*@/.test(url))
    throw new LedgerunError(
      'setup',
      "The database's URL has /, ?, # or @ in a password or name. Percent-encode it, as %2F, %3F, %23 and %40.",
    );
  const types = new pg.TypeOverrides();
  types.setTypeParser(pg.types.builtins.INT8, Number);
  const pool = new pg.Pool({
    connectionString: url,
    types,
    max: 10,
    connectionTimeoutMillis: 5000,
    query_timeout: 60_000,
    keepAlive: true,
  });
  // A broken connection fails its query, or is replaced if idle. Unheard, its error event would end the process.
  pool.on('error', () => {});
  pool.on('connect', (client) => client.on('error', () => {}));
  // The driver's errors have no class or code in common.
  const raised = new WeakSet<object>();
  const connect = () => pool.connect().catch((error: Error) => Promise.reject(raised.add(error) && error));
  const kysely = new Kysely<Tables>({
    dialect: new PostgresDialect({ pool: { connect, end: () => pool.end(), options: pool.options } }),
    log: (event) => void (event.level === 'error' && raised.add(Object(event.error))),
  });

  return {
    ...connectionOf(kysely),
    now,
    binaryType: 'bytea',
    skipLocked: sql`for update skip locked`,
    // Class 22 is for data that no second try would mend.
    raised: (error) => raised.has(Object(error)) && !/^22/.test((error as pg.DatabaseError).code ?? ''),
    purge: async () => void (await sql`vacuum keys`.execute(kysely)),
    name: url.replace(/\/\/.*@/, '//').replace(/\?.*/, ''),
    transaction: (locks, work) =>
      kysely
        .transaction()
        .setIsolationLevel('read committed')
        .execute(async (transaction) => {
          // One order for everyone, so that no two transactions can wait for each other.
          const sorted = [EVERYTHING, ...[...new Set(locks)].sort()];
          const shared = locks.includes(EVERYTHING) ? '' : EVERYTHING;
          const { rows } = await sql<{ now: number }>`
            select ${now} as now, ${settings} from (
              select count(case name when ${shared} then pg_advisory_xact_lock_shared(hashtextextended(name, 0))
                else pg_advisory_xact_lock(hashtextextended(name, 0)) end) from unnest(${sorted}::text[]) as name
            ) as locked`.execute(transaction);
          return work(connectionOf(transaction), (rows[0] as { now: number }).now);
        }),
  };
}

function connectionOf(sql: Sql): Connection {
  return {
    sql,
    async execute<Row>(text: string, values: unknown[]): Promise<Row[]> {
      let count = 0;
      return (
        await sql.executeQuery<Row>(
          CompiledQuery.raw(
            text.replaceAll('?', () => `$${++count}`),
            values,
          ),
        )
      ).rows;
    },
  };
}
