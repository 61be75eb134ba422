import { isDeepStrictEqual } from 'node:util';
import type { JournalEvent } from '../../core/schemas/events.js';
import type { RunState } from '../../core/state/run.js';
import { callRows } from '../journal/project-calls.js';
import { rowsOf } from '../journal/projections.js';
import { slices } from '../store/database.js';
import type { Tables } from '../store/tables.js';
import type { Trail } from '../trail.js';

/** The first look-up table that does not say of a run what its events do. `row` is what `runs` should hold. */
export async function wrongProjection(
  { database: { sql } }: Trail,
  run: RunState,
  events: JournalEvent[],
  stored: Tables['runs'] | undefined,
  row: Tables['runs'] | undefined,
): Promise<string | undefined> {
  const parsed = (one: Tables['runs']): object => ({ ...one, summary: parseOr(one.summary) });
  if (!stored || !row || !isDeepStrictEqual(parsed(stored), parsed(row))) return 'runs';
  const changes = events.map((event) => ({ event, run }));
  const { run_tags: tags, ...byId } = { ...rowsOf(changes), ...callRows(changes) };
  for (const [table, rows] of Object.entries(byId) as ['writes', Tables['writes'][]][]) {
    for (const some of slices(rows)) {
      const found = await sql
        .selectFrom(table)
        .selectAll()
        .where(
          'id',
          'in',
          some.map(({ id }) => id),
        )
        .execute();
      const known = new Map(found.map((one) => [one.id, { ...one }]));
      if (some.some((one) => !isDeepStrictEqual(known.get(one.id), one))) return table;
    }
  }
  if (tags.length === 0) return undefined;
  const query = sql
    .selectFrom('run_tags')
    .select('tag')
    .where('tenant', '=', run.start.tenant)
    .where('run_id', '=', run.id);
  return (
    await query
      .where(
        'tag',
        'in',
        tags.map(({ tag }) => tag),
      )
      .execute()
  ).length === tags.length
    ? undefined
    : 'run_tags';
}

function parseOr(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    return json;
  }
}
