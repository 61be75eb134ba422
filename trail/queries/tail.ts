import { isRunId } from '../../core/protocol.js';
import type { JournalEvent } from '../../core/schemas/events.js';
import type { RunState } from '../../core/state/run.js';
import { BrokenChain, openEvent } from '../journal/chain.js';
import type { Sql } from '../store/database.js';
import { addMeta, readMeta } from '../store/meta.js';
import type { Trail } from '../trail.js';
import { noteDamage } from './damage.js';

/** The Merkle log puts the events of all runs into one order, so a place in it says how far a reader has come. */
export interface Cursor {
  place: number;
  /** Within that leaf's run. */
  seq: number;
  /** While a process is at work on what follows. */
  until?: number;
}

const LEAVES_AT_ONCE = 200;
const EVENTS_AT_ONCE = 2000;

/** Gives `work` each sealed event after the cursor, up to a page, with its run as it is now. Nothing, at the end of the log. */
export async function readTail<T>(
  { database, queries, keyring, journal }: Trail,
  from: Cursor,
  work: (run: RunState, event: JournalEvent) => T[],
): Promise<{ made: T[]; to: Cursor } | undefined> {
  const leaves = await database.execute<{ place: number; run_id: string; seq: number; earlier: number | null }>(
    `select place, run_id, seq, (select max(seq) from leaves as older where older.run_id = leaves.run_id and older.seq < leaves.seq) as earlier
      from leaves where place >= ? order by place limit ${LEAVES_AT_ONCE}`,
    [from.place],
  );
  const made: T[] = [];
  let [to, left] = [from, EVENTS_AT_ONCE];
  for (const { place, run_id: id, seq, earlier } of leaves) {
    const after = place === from.place && from.seq > 0 ? from.seq : (earlier ?? 0);
    const taken = isRunId(id) ? Math.min(left, seq - after) : 0;
    try {
      const events =
        taken > 0 ? (await queries.events(id, after, taken)).map((row) => openEvent(keyring, row, row.seq)) : [];
      if (events.length > 0)
        made.push(...(await journal.read(id, (run) => events.flatMap((event) => work(run, event)))));
    } catch (error) {
      // A damaged run must not hold up the others. `verify` names it.
      if (!(error instanceof BrokenChain)) throw error;
      await noteDamage(database.sql, keyring, id);
    }
    left -= taken;
    to = taken > 0 && after + taken < seq ? { place, seq: after + taken } : { place: place + 1, seq: 0 };
    if (left === 0) break;
  }
  return leaves.length > 0 ? { made, to } : undefined;
}

export async function cursorOf(sql: Sql, name: string, start: Cursor): Promise<Cursor> {
  const stored = await readMeta(sql, name);
  if (stored) return JSON.parse(stored);
  await addMeta(sql, name, JSON.stringify(start));
  return cursorOf(sql, name, start);
}

/** False if another process has moved it first. */
export async function moveCursor(sql: Sql, name: string, from: Cursor, to: Cursor): Promise<boolean> {
  const update = sql
    .updateTable('meta')
    .set({ value: JSON.stringify(to) })
    .where('name', '=', name)
    .where('value', '=', JSON.stringify(from));
  return (await update.returning('name').execute()).length > 0;
}
