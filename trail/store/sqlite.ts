import Sqlite from 'better-sqlite3';
import { CompiledQuery, Kysely, SqliteDialect, sql } from 'kysely';
import { LRUCache } from 'lru-cache';
import type { Database } from './database.js';
import type { Tables } from './tables.js';

// Waiting for another process's lock blocks the event loop, so give up early and let the caller retry.
const BUSY_TIMEOUT_MS = 1000;

// A deferred transaction that reads first can fail on its first write, whatever the timeout.
const BEGIN = CompiledQuery.raw('begin immediate');
const COMMIT = CompiledQuery.raw('commit');

export function openSqlite(path: string): Database {
  const file = new Sqlite(path, { timeout: BUSY_TIMEOUT_MS });
  file.pragma('journal_mode = WAL');
  file.pragma('synchronous = FULL');
  file.pragma('fullfsync = ON');

  const statements = new LRUCache<string, Sqlite.Statement>({ max: 500, memoMethod: (text) => file.prepare(text) });
  const database = { prepare: (text: string) => statements.memo(text), close: () => void file.close() };
  const kysely = new Kysely<Tables>({ dialect: new SqliteDialect({ database }) });

  return {
    sql: kysely,
    now: sql<number>`cast(unixepoch('subsec') * 1000 as integer)`,
    binaryType: 'blob',
    name: path,
    transaction: (_locks, work) =>
      kysely.connection().execute(async (connection) => {
        await connection.executeQuery(BEGIN);
        try {
          const result = await work(connection, Date.now());
          await connection.executeQuery(COMMIT);
          return result;
        } finally {
          if (file.inTransaction) file.exec('rollback');
        }
      }),
  };
}
