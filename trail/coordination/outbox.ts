import { sql } from 'kysely';
import type { Launch, SignalName, Wake } from '../../core/protocol.js';
import type { Notification } from '../../core/schemas/overview.js';
import { newId } from '../ids.js';
import type { Database } from '../store/database.js';
import type { Tables } from '../store/tables.js';

/** Something to do because of a commit. Each is safe to do twice, and in any order. */
export type Errand =
  | ({ kind: 'start' } & Launch)
  | { kind: 'signal'; name: SignalName; wake: Wake }
  /** Wakes the first in a queue, or all, at a set time. */
  | { kind: 'release'; queue: string; lock: string; who?: 'all'; at: number }
  /** Looks after an operation that had made this many calls when its workflow was reset. */
  | { kind: 'orphan'; operationId: string; calls: number; at: number }
  /** `name` is the receiver's, and `id` stays the same through every try. */
  | { kind: 'webhook'; name: string; id: string; at: number; notification: Notification }
  /** Tells the run that made a write whether this step of an undo has reversed it. */
  | { kind: 'undone'; operationId: string }
  | { kind: 'archive'; execution: string };

export interface OutboxItem {
  id: string;
  runId: string;
  errand: Errand;
  dueAt: number;
  tries: number;
}

/** The process that commits an errand gets this long to do it before another takes over. */
const HEAD_START_MS = 2000;
const CLOSING_MS = 500;
const CLAIM_MS = 5000;
const MAX_CLAIM_MS = 60_000;

/** Whether the process that commits an errand does it at once. An archive's workflow has yet to close. */
export function isUrgent({ kind }: Errand): boolean {
  return kind === 'start' || kind === 'signal';
}

export function outboxItem(runId: string, errand: Errand, now: number): OutboxItem {
  const dueAt = 'at' in errand ? errand.at : now + (isUrgent(errand) ? HEAD_START_MS : CLOSING_MS);
  return { id: newId('out'), runId, errand, dueAt, tries: 0 };
}

export function outboxRow({ id, runId, errand, dueAt, tries }: OutboxItem): Tables['outbox'] {
  return { id, run_id: runId, kind: errand.kind, payload: JSON.stringify(errand), due_at: dueAt, tries };
}

function itemOf({ id, run_id, payload, due_at, tries }: Tables['outbox']): OutboxItem {
  return { id, runId: run_id, errand: JSON.parse(payload) as Errand, dueAt: due_at, tries };
}

export class Outbox {
  constructor(private readonly database: Database) {}

  /** Takes errands that are due. One that is not removed falls due again, later each time. */
  async claim(kinds: Errand['kind'][], limit: number): Promise<OutboxItem[]> {
    const { sql: db, now } = this.database;
    const due = db
      .selectFrom('outbox')
      .select('id')
      .where('due_at', '<=', now)
      .where('kind', 'in', kinds)
      .orderBy('due_at')
      .limit(limit);
    const ids = (await due.execute()).map(({ id }) => id);
    if (ids.length === 0) return [];
    const delay = sql`case when tries < ${MAX_CLAIM_MS / CLAIM_MS} then (tries + 1) * ${CLAIM_MS} else ${MAX_CLAIM_MS} end`;
    const rows = await db
      .updateTable('outbox')
      .set({ due_at: sql`${now} + ${delay}`, tries: sql`tries + 1` })
      .where('id', 'in', ids)
      .where('due_at', '<=', now)
      .returningAll()
      .execute();
    return rows.map(itemOf);
  }

  /** Also those that are not due. */
  async all<Kind extends Errand['kind']>(kind: Kind): Promise<(OutboxItem & { errand: { kind: Kind } })[]> {
    const rows = await this.database.sql
      .selectFrom('outbox')
      .selectAll()
      .where('kind', '=', kind as Errand['kind'])
      .execute();
    return rows.map(itemOf) as (OutboxItem & { errand: { kind: Kind } })[];
  }

  async remove(id: string): Promise<void> {
    await this.database.sql.deleteFrom('outbox').where('id', '=', id).execute();
  }
}
