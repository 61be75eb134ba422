import { randomUUID } from 'node:crypto';
import { setTimeout } from 'node:timers/promises';
import { sql } from 'kysely';
import { type Ask, occurrenceOf } from '../../core/decisions/rejoin.js';
import type { Attempt } from '../../core/protocol.js';
import { slices } from '../../trail/store/database.js';
import type { Tables } from '../../trail/store/tables.js';
import type { Trail } from '../../trail/trail.js';

export const ATTENDANCE_RENEWAL_MS = 500;
const ATTENDED_MS = 4000;
/** A client's second try can overtake the news that it has hung up. */
const OVERTAKING_MS = 250;
const POLL_MS = 50;
const LEFT_OVER_MS = 86_400_000;

export interface Attendee {
  id: string;
  /** Aborts when the process has cancelled the request, at whichever server. */
  cancel: AbortController;
  isStored: boolean;
}

/**
 * The requests whose answers launched processes are waiting for, at all servers. The same request again is a new
 * operation while one is attended, and else joins it.
 */
export class Attendance {
  private readonly own = new Map<string, Attendee>();

  constructor(private readonly trail: Trail) {}

  arrive(): Attendee {
    const attendee = { id: randomUUID(), cancel: new AbortController(), isStored: false };
    this.own.set(attendee.id, attendee);
    return attendee;
  }

  /** Finds the request's place in its run. Nothing, if it has left before that. */
  async place(
    attendee: Attendee,
    runId: string,
    ask: Omit<Ask, 'attended'> & { requestId?: string },
  ): Promise<(Attempt & { occurrence: number }) | undefined> {
    const { id } = attendee;
    for (let arrivedAt: number | undefined; this.own.has(id); await setTimeout(POLL_MS)) {
      const placed = await this.trail.journal.write(runId, async ({ state, head, now }, transaction) => {
        arrivedAt ??= now;
        const db = await transaction.query();
        const all = await db.selectFrom('attendance').selectAll().where('run_id', '=', runId).execute();
        const rows = all.filter((row) => row.id !== id && (row.until > now || this.own.has(row.id)));
        const same = rows.filter(({ digest }) => digest === ask.digest);
        // Another server may have died, and this be the client's second try. Its next renewal tells.
        const renewed = arrivedAt + OVERTAKING_MS + ATTENDED_MS;
        if (same.some((row) => !this.own.has(row.id) && row.until < renewed)) return undefined;

        const occurrence = occurrenceOf(state, { ...ask, attended: same.map((row) => row.occurrence) });
        const isNew = occurrence > (state.asks.get(ask.digest)?.last ?? 0);
        // Two that arrive at once are not on record yet, and must not share a step.
        const step = Math.max(state.lastAskStep ?? 0, state.operations.size, ...rows.map((row) => row.step)) + 1;
        const row: Tables['attendance'] = {
          ...{ id, run_id: runId, digest: ask.digest, occurrence },
          ...{ step: isNew ? step : 0, request_id: ask.requestId ?? null, until: now + ATTENDED_MS },
        };
        await db
          .insertInto('attendance')
          .values(row)
          .onConflict((conflict) => conflict.column('id').doUpdateSet(row))
          .execute();
        return { runId, at: head, step: String(step), occurrence, attempt: 1 };
      });
      attendee.isStored = placed !== undefined;
      if (placed) return placed;
    }
    return undefined;
  }

  /** If the store is down, the row runs out by itself. */
  async leave({ id }: Attendee): Promise<void> {
    if (!this.own.delete(id)) return;
    // In the journal's queue, so that it comes after the row was made, and before the client's next request.
    await this.trail.journal
      .transact({ runs: [] }, async (transaction) =>
        (await transaction.query()).deleteFrom('attendance').where('id', '=', id).execute(),
      )
      .catch(() => {});
  }

  /** Two clients of one process can use one id, and then it names neither request. */
  async cancel(runId: string, requestId: string): Promise<void> {
    const id = await this.trail.journal.write(runId, async ({ now }, transaction) => {
      const db = await transaction.query();
      const named = db
        .selectFrom('attendance')
        .select('id')
        .where('run_id', '=', runId)
        .where('request_id', '=', requestId);
      const [only, ...others] = await named.where('until', '>', now).execute();
      if (!only || others.length > 0) return undefined;
      await db.deleteFrom('attendance').where('id', '=', only.id).execute();
      return only.id;
    });
    this.own.get(id ?? '')?.cancel.abort();
  }

  /** Also finds those that were cancelled at another server. */
  async renew(attendees = [...this.own.values()]): Promise<void> {
    const { sql: db, now } = this.trail.database;
    for (const some of slices(attendees.filter(({ isStored }) => isStored))) {
      const rows = await db
        .updateTable('attendance')
        .set({ until: sql<number>`${now} + ${ATTENDED_MS}` })
        .where(
          'id',
          'in',
          some.map(({ id }) => id),
        )
        .returning('id')
        .execute();
      const kept = new Set(rows.map(({ id }) => id));
      for (const { id, cancel } of some) if (!kept.has(id) && this.own.has(id)) cancel.abort();
    }
  }

  /** Of servers that died. */
  async clearLeftOvers(): Promise<void> {
    const { sql: db, now } = this.trail.database;
    await db.deleteFrom('attendance').where('until', '<', sql<number>`${now} - ${LEFT_OVER_MS}`).execute();
  }
}
