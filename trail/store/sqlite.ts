import { setTimeout } from 'node:timers/promises';
import Sqlite from 'better-sqlite3';
import { Kysely, SqliteDialect, sql } from 'kysely';
import { LRUCache } from 'lru-cache';
import { LedgerunError } from '../../core/errors.js';
import type { Database } from './database.js';
import type { Tables } from './tables.js';

// Waiting for another process's lock blocks the event loop, so give up early and let the caller retry.
const BUSY_TIMEOUT_MS = 1000;
const PURGE_TRIES = 3;

export function openSqlite(path: string): Database {
  const file = new Sqlite(path, { timeout: BUSY_TIMEOUT_MS });
  file.pragma('journal_mode = WAL');
  file.pragma('synchronous = FULL');
  file.pragma('fullfsync = ON');
  file.pragma('secure_delete = ON');
  // Each commit touches a few pages for each run. A longer log copies the same pages back less often.
  file.pragma('wal_autocheckpoint = 8000');

  const statements = new LRUCache<string, Sqlite.Statement>({ max: 500, memoMethod: (text) => file.prepare(text) });
  const database = { prepare: (text: string) => statements.memo(text), close: () => void file.close() };
  // A user's own code may use this driver too, and its errors are no outage of ours.
  const raised = new WeakSet<object>();
  const kysely = new Kysely<Tables>({
    dialect: new SqliteDialect({ database }),
    log: (event) => void (event.level === 'error' && raised.add(Object(event.error))),
  });

  const run = <Row>(text: string, values: unknown[] = []): Row[] => {
    try {
      const statement = statements.memo(text);
      if (statement.reader) return statement.all(values) as Row[];
      statement.run(values);
      return [];
    } catch (error) {
      raised.add(Object(error));
      throw error;
    }
  };

  return {
    sql: kysely,
    now: sql<number>`cast(unixepoch('subsec') * 1000 as integer)`,
    binaryType: 'blob',
    skipLocked: sql``,
    name: path,
    raised: (error) => error instanceof Sqlite.SqliteError && raised.has(error),
    async purge() {
      for (let tries = 0; tries < PURGE_TRIES; tries++) {
        const [result] = await kysely
          .connection()
          .execute(async () => run<{ busy: number }>('pragma wal_checkpoint(truncate)'));
        if (!result?.busy) return;
        await setTimeout(BUSY_TIMEOUT_MS);
      }
      throw new LedgerunError(
        'unavailable',
        `Another process is reading ${path}, so its log may still hold the old keys. Do this again when that has finished.`,
      );
    },
    // There is one connection. Taking it in turn keeps a query out of another's open transaction.
    execute: (text, values) => kysely.connection().execute(async () => run(text, values)),
    transaction: (_locks, work) =>
      kysely.connection().execute(async (sql) => {
        // A deferred transaction that reads first can fail on its first write, whatever the timeout.
        run('begin immediate');
        try {
          const result = await work({ sql, execute: async (text, values) => run(text, values) }, Date.now());
          run('commit');
          return result;
        } finally {
          if (file.inTransaction) run('rollback');
        }
      }),
  };
}
