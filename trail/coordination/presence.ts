import { sql } from 'kysely';
import type { Database } from '../store/database.js';

const PRESENT_MS = 8000;
/** A launcher that is silent may be asleep, or cut off from a server that restarts. */
const SILENCE_MS = 15 * 60_000;
/** One that has hung up has this long to come back. */
export const HANG_UP_MS = 3000;

/** Whether the launcher of a process is still there. The process's token works only while it is. */
export class Presence {
  constructor(private readonly database: Database) {}

  async begin(runId: string): Promise<void> {
    await this.database.sql
      .insertInto('presence')
      .values({ run_id: runId, until: this.in(PRESENT_MS), lost_at: this.in(SILENCE_MS) })
      .execute();
  }

  renew(runId: string): Promise<void> {
    return this.set(runId, PRESENT_MS, SILENCE_MS);
  }

  hangUp(runId: string): Promise<void> {
    return this.set(runId, 0, HANG_UP_MS);
  }

  async end(runId: string): Promise<void> {
    await this.database.sql.deleteFrom('presence').where('run_id', '=', runId).execute();
  }

  async isPresent(runId: string): Promise<boolean> {
    const query = this.database.sql.selectFrom('presence').select('run_id').where('run_id', '=', runId);
    return (await query.where('until', '>', this.database.now).executeTakeFirst()) !== undefined;
  }

  async lost(): Promise<string[]> {
    const rows = await this.database.sql
      .selectFrom('presence')
      .select('run_id')
      .where('lost_at', '<', this.database.now)
      .execute();
    return rows.map(({ run_id }) => run_id);
  }

  private async set(runId: string, presentMs: number, lostMs: number): Promise<void> {
    await this.database.sql
      .updateTable('presence')
      .set({ until: this.in(presentMs), lost_at: this.in(lostMs) })
      .where('run_id', '=', runId)
      .execute();
  }

  private in(ms: number) {
    return sql<number>`${this.database.now} + ${ms}`;
  }
}
