import type { EventsQuery } from '../core/schemas/requests.js';
import type { EventPage, EventView } from '../core/schemas/views.js';
import { openEvent } from '../trail/journal/chain.js';
import { changes } from './changes.js';
import { type Context, readRun } from './context.js';

const FOLLOW_PAGE = 500;

export async function listEvents(context: Context, runId: string, query: EventsQuery): Promise<EventPage> {
  await readRun(context, runId, () => {});
  const rows = await context.trail.queries.events(runId, query.after, query.limit + 1);
  const events = rows.slice(0, query.limit).map((row, index) => ({
    ...openEvent(context.trail.keyring, row, query.after + index + 1, rows[index - 1]?.hash),
    hash: row.hash,
  }));
  return { events, next: rows.length > query.limit ? query.after + query.limit : null };
}

/** A run's events after `after` as they come, until the run has ended or `signal` aborts. */
export async function* followEvents(
  context: Context,
  runId: string,
  after: number,
  signal: AbortSignal,
): AsyncGenerator<EventView> {
  let seen = after;
  for await (const _ of changes(context, runId, signal)) {
    const { seq, ended } = await readRun(context, runId, (run) => ({ seq: run.hashes.length, ended: run.end }));
    while (seen < seq) {
      const { events } = await listEvents(context, runId, { after: seen, limit: FOLLOW_PAGE });
      if (events.length === 0) break;
      yield* events;
      seen += events.length;
    }
    if (ended) return;
  }
}
