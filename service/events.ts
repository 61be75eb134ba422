import type { EventsQuery } from '../core/schemas/requests.js';
import type { EventPage, EventView } from '../core/schemas/views.js';
import { openEvent } from '../trail/journal/chain.js';
import { type Context, readRun } from './context.js';

/** Commits by this process are heard at once. Those by others are found by looking this often. */
const POLL_MS = 250;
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
  let news = false;
  let wake = (): void => {};
  const unsubscribe = context.trail.journal.subscribe(({ events }) => {
    if (!events.some(({ event }) => event.runId === runId)) return;
    news = true;
    wake();
  });
  try {
    for (let seen = after; !signal.aborted; ) {
      news = false;
      const { seq, ended } = await readRun(context, runId, (run) => ({ seq: run.hashes.length, ended: run.end }));
      if (seen < seq) {
        const { events } = await listEvents(context, runId, { after: seen, limit: FOLLOW_PAGE });
        yield* events;
        seen += events.length;
      } else if (ended) {
        return;
      } else if (!news) {
        let timer: NodeJS.Timeout | undefined;
        await new Promise<void>((resolve) => {
          wake = resolve;
          timer = setTimeout(resolve, POLL_MS);
        });
        clearTimeout(timer);
      }
    }
  } finally {
    unsubscribe();
  }
}
