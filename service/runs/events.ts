import type { EventsQuery } from '../../core/schemas/requests.js';
import type { EventPage } from '../../core/schemas/views.js';
import { openEvent } from '../../trail/journal/chain.js';
import { type Context, readRun } from '../context.js';

export async function listEvents(context: Context, runId: string, query: EventsQuery): Promise<EventPage> {
  await readRun(context, runId, () => {});
  return pageOfEvents(context.trail, runId, query);
}

export async function pageOfEvents(trail: Context['trail'], chain: string, query: EventsQuery): Promise<EventPage> {
  const rows = await trail.queries.events(chain, query.after, query.limit + 1);
  const events = rows.slice(0, query.limit).map((row, index) => ({
    ...openEvent(trail.keyring, row, query.after + index + 1, rows[index - 1]?.hash),
    hash: row.hash,
  }));
  return { events, next: rows.length > query.limit ? query.after + query.limit : null };
}
