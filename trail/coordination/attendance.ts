import { randomUUID } from 'node:crypto';
import { setTimeout } from 'node:timers/promises';
import { sql } from 'kysely';
import { type Ask, occurrenceOf } from '../../core/decisions/rejoin.js';
import type { Attempt } from '../../core/protocol.js';
import type { RunWriter } from '../journal/run-writer.js';
import type { Transaction } from '../journal/transaction.js';
import { type Database, type Sql, slices } from '../store/database.js';
import type { Tables } from '../store/tables.js';
import type { Trail } from '../trail.js';
import type { Lease } from './lease.js';

type Row = Tables['attendance'];
type Placed = Attempt & { occurrence: number };

export const ATTENDANCE_RENEWAL_MS = 500;
const ATTENDED_MS = 4000;
/** A client's second try can overtake the news that it has hung up. */
const OVERTAKING_MS = 250;
const POLL_MS = 50;
const LEFT_OVER_MS = 86_400_000;
/** The occurrence of a request that has no place yet. */
const UNPLACED = 0;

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

  constructor(
    private readonly trail: Trail,
    private readonly lease: Lease,
  ) {}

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
  ): Promise<Placed | undefined> {
    const { id } = attendee;
    const known = { id, run_id: runId, digest: ask.digest, request_id: ask.requestId ?? null };
    for (let arrivedAt: number | undefined; this.own.has(id); await setTimeout(POLL_MS)) {
      const placed = await this.trail.journal.write(runId, async (run, transaction) => {
        arrivedAt ??= run.now;
        const db = await transaction.query();
        const all = await rowsOf(db, runId);
        if (attendee.isStored && !all.some((row) => row.id === id)) return void attendee.cancel.abort();
        const others = all.filter((row) => row.id !== id && row.occurrence !== UNPLACED);
        const isUnclear = others.some(
          (row) => row.digest === ask.digest && this.isUnclear(row, arrivedAt as number, run.now),
        );
        const attended = others.filter((row) => row.until > run.now || this.own.has(row.id));
        const place = isUnclear ? undefined : placeAmong(run, attended, ask);
        const isNew = place && place.occurrence > (run.state.asks.get(ask.digest)?.last ?? 0);
        const row = {
          occurrence: place?.occurrence ?? UNPLACED,
          step: isNew ? Number(place.step) : 0,
          until: run.now + ATTENDED_MS,
        };
        if (place || !attendee.isStored)
          await db
            .insertInto('attendance')
            .values({ ...known, ...row })
            .onConflict((conflict) => conflict.column('id').doUpdateSet(row))
            .execute();
        return place;
      });
      attendee.isStored = true;
      if (placed) return placed;
    }
    return undefined;
  }

  /** If the store is down, the row runs out by itself. */
  async leave(attendee: Attendee): Promise<void> {
    if (!this.own.delete(attendee.id)) return;
    // In the journal's queue, so that it comes after the row was made, and before the client's next request.
    await this.trail.journal
      .transact({ runs: [] }, (transaction) => this.leaveIn(transaction, attendee))
      .catch(() => {});
  }

  /** False if it had left, or was cancelled. */
  async leaveIn(transaction: Transaction, { id }: Attendee): Promise<boolean> {
    this.own.delete(id);
    const db = await transaction.query();
    return (await db.deleteFrom('attendance').where('id', '=', id).returning('id').execute()).length > 0;
  }

  /** Two clients of one process can use one id, and then it names neither request. */
  async cancel(runId: string, requestId: string): Promise<void> {
    const id = await this.trail.journal.write(runId, async ({ now }, transaction) => {
      const db = await transaction.query();
      const named = (await rowsOf(db, runId)).filter((row) => row.request_id === requestId);
      const live = named.filter(({ until }) => until > now);
      const [only, ...others] = live.length > 0 ? live : named;
      if (!only || others.length > 0) return undefined;
      await db.deleteFrom('attendance').where('id', '=', only.id).execute();
      return only.id;
    });
    this.own.get(id ?? '')?.cancel.abort();
  }

  /** Also finds those that were cancelled at another server. */
  async renew(attendees = [...this.own.values()]): Promise<void> {
    const { sql: db, now, skipLocked } = this.trail.database;
    const renewal = db.updateTable('attendance').set({ until: sql<number>`${now} + ${ATTENDED_MS}` });
    for (const some of slices(attendees.filter(({ isStored }) => isStored))) {
      const rows = db
        .selectFrom('attendance')
        .select('id')
        .where(
          'id',
          'in',
          some.map(({ id }) => id),
        );
      // A transaction that holds one is about to place or remove it, and may be waiting for another.
      await renewal.where('id', 'in', rows.modifyEnd(skipLocked)).execute();
      const kept = new Set((await rows.execute()).map(({ id }) => id));
      for (const { id, cancel } of some) if (!kept.has(id) && this.own.has(id)) cancel.abort();
    }
  }

  /** Of servers that died. */
  async clearLeftOvers(): Promise<void> {
    const { sql: db, now } = this.trail.database;
    await db.deleteFrom('attendance').where('until', '<', sql<number>`${now} - ${LEFT_OVER_MS}`).execute();
  }

  /** Another server may have died, and what has arrived here be the client's second try. Its next renewal tells. */
  private isUnclear({ id, until }: Row, arrivedAt: number, now: number): boolean {
    if (this.own.has(id) || until >= arrivedAt + OVERTAKING_MS + ATTENDED_MS) return false;
    return until > now || !this.lease.hasOutlastedGrace();
  }
}

/** Whether a server that is alive has someone waiting for the operation, or for a place that may be its. */
export async function isAwaited(
  { sql: db, now }: Database,
  runId: string,
  { digest, occurrence }: { digest: string; occurrence: number },
): Promise<boolean> {
  const query = db
    .selectFrom('attendance')
    .select('id')
    .where('run_id', '=', runId)
    .where('digest', '=', digest)
    .where('occurrence', 'in', [occurrence, UNPLACED])
    .where('until', '>', sql<number>`${now} + ${ATTENDED_MS / 2}`);
  return (await query.execute()).length > 0;
}

function rowsOf(db: Sql, runId: string): Promise<Row[]> {
  return db.selectFrom('attendance').selectAll().where('run_id', '=', runId).execute();
}

function placeAmong({ state, head }: RunWriter, rows: Row[], ask: Omit<Ask, 'attended'>): Placed {
  const attended = rows.filter(({ digest }) => digest === ask.digest).map(({ occurrence }) => occurrence);
  // Two that arrive at once are not on record yet, and must not share a step.
  const step = Math.max(state.lastAskStep ?? 0, state.operations.size, ...rows.map((row) => row.step)) + 1;
  return {
    runId: state.id,
    at: head,
    step: String(step),
    occurrence: occurrenceOf(state, { ...ask, attended }),
    attempt: 1,
  };
}
