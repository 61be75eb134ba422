import { sql } from 'kysely';
import { newId } from '../ids.js';
import type { Database } from '../store/database.js';

export const LEASE_RENEWAL_MS = 1000;
const LEASE_MS = 4000;
/** After an outage every lease has run out. The living get this long to renew before anyone is called lost. */
const GRACE_MS = 2 * LEASE_RENEWAL_MS;

/**
 * A worker's proof of life. While it holds, nobody else closes the worker's open calls. The database's clock
 * decides when it runs out; the worker keeps its own, earlier, deadline so that it stops sending first.
 */
export class Lease {
  readonly id: string;
  private heldSince = Number.POSITIVE_INFINITY;
  private deadline = { monotonic: 0, wall: 0 };

  /** A server holds one too, for the calls of launched processes. */
  constructor(
    private readonly database: Database,
    isWorker = false,
  ) {
    this.id = newId(isWorker ? 'worker' : 'lease');
  }

  async renew(): Promise<void> {
    // The monotonic clock stands still while a machine sleeps, and the wall clock can be set back.
    const deadline = { monotonic: performance.now() + LEASE_MS, wall: Date.now() + LEASE_MS };
    const expires_at = sql<number>`${this.database.now} + ${LEASE_MS}`;
    await this.database.sql
      .insertInto('leases')
      .values({ id: this.id, expires_at })
      .onConflict((conflict) => conflict.column('id').doUpdateSet({ expires_at }))
      .execute();
    if (!this.isHeld()) this.heldSince = performance.now();
    this.deadline = deadline;
  }

  /** Renews the lease if it has lapsed, and returns a mark for `isHeld`. */
  async hold(): Promise<number> {
    if (!this.isHeld()) await this.renew();
    return performance.now();
  }

  /** Whether the lease has been held without a gap since `mark`, a reading of `performance.now()`. */
  isHeld(mark = Number.POSITIVE_INFINITY): boolean {
    return this.heldSince <= mark && performance.now() < this.deadline.monotonic && Date.now() < this.deadline.wall;
  }

  /** Whether the living have had their time to reach the store since it was last away. */
  hasOutlastedGrace(at = performance.now()): boolean {
    return this.isHeld(at - GRACE_MS);
  }

  /** Whether another worker's lease has run out. */
  async isLost(id: string): Promise<boolean> {
    const askedAt = performance.now();
    const live = await this.database.sql
      .selectFrom('leases')
      .select('id')
      .where('id', '=', id)
      .where('expires_at', '>', this.database.now)
      .executeTakeFirst();
    return !live && this.hasOutlastedGrace(askedAt);
  }

  /** Also clears away the leases of workers that died. */
  async release(): Promise<void> {
    this.deadline = { monotonic: 0, wall: 0 };
    await this.database.sql
      .deleteFrom('leases')
      .where((is) => is('id', '=', this.id).or('expires_at', '<', this.database.now))
      .execute();
  }
}

export async function liveWorkers({ sql: db, now }: Database): Promise<number> {
  return (
    await db.selectFrom('leases').select('id').where('id', 'like', 'worker%').where('expires_at', '>', now).execute()
  ).length;
}
