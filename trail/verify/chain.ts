import type { AdminEvent } from '../../core/schemas/admin-events.js';
import type { EventOf, JournalEvent } from '../../core/schemas/events.js';
import type { ContentRef } from '../../core/schemas/fields.js';
import type { Verification } from '../../core/schemas/trust.js';
import { apply, begin } from '../../core/state/fold.js';
import { isErased } from '../../core/state/retention.js';
import { type RunState, statusOf } from '../../core/state/run.js';
import { LOCKS, type Locks } from '../acts/locks.js';
import { openContent, retentionOf } from '../content.js';
import { isAdminChain } from '../journal/admin-chain.js';
import { BrokenChain, openEvent } from '../journal/chain.js';
import { runRow } from '../journal/projections.js';
import { keysOf, type Run } from '../journal/run-cache.js';
import { breathe } from '../store/database.js';
import type { Tables } from '../store/tables.js';
import type { Trail } from '../trail.js';
import { wrongProjection } from './projections.js';

const EVENTS_PER_PAGE = 500;
const CONTENT_BYTES_PER_QUERY = 16 * 1024 * 1024;

/** One chain, against its MACs, its sealed heads, its content and its projections. Throws its first fault. */
export async function verifyChain(
  trail: Trail,
  id: string,
  tenant: string | undefined,
  result: Verification,
): Promise<void> {
  const { sql } = trail.database;
  // These are read first: a live run can only have grown past them since.
  const sealed = await sql
    .selectFrom('leaves')
    .select(['seq', 'hash'])
    .where('run_id', '=', id)
    .orderBy('seq', 'desc')
    .execute();
  const stored = await sql.selectFrom('runs').selectAll().where('id', '=', id).executeTakeFirst();
  const keyRows = await sql.selectFrom('keys').selectAll().where('owner', '=', id).execute();
  const lastSealed = sealed[0]?.seq ?? 0;
  const events: JournalEvent[] = [];
  let [run, row]: [RunState?, Tables['runs']?] = [];
  let fault: BrokenChain | undefined;
  try {
    for await (const { event, hash } of eventsOf(trail, id)) {
      if (event.seq === 1 && tenant && event.tenant !== tenant) return;
      while (sealed.at(-1)?.seq === event.seq)
        if (sealed.pop()?.hash !== hash) throw new BrokenChain(id, event.seq, 'is not the one that was sealed');
      events.push(event);
      if (isAdminChain(id)) continue;
      if (run) apply(run, event, hash);
      else run = begin(event as EventOf<'run.started'>, hash);
      if (event.seq === stored?.seq) row = runRow(run);
    }
    if (events.length + keyRows.length + lastSealed === 0 && !stored) return;
    if (events.length < Math.max(lastSealed, stored?.seq ?? 1))
      throw new BrokenChain(id, events.length + 1, 'is missing: the journal was cut short');
  } catch (error) {
    if (!(error instanceof BrokenChain)) throw error;
    // Nothing tells whose a run was once its first event is gone, so only the operator hears of it.
    if (tenant && events.length === 0 && stored?.tenant !== tenant) return;
    fault = error;
  }
  result.runs += Number(!isAdminChain(id));
  result.events += events.length;
  result.unsealed += Math.max(0, events.length - lastSealed);
  // A run that has moved since may have been erased, and has newer rows. The next pass compares those.
  const hasMoved = async (): Promise<boolean> => (await trail.queries.events(id, events.length, 1)).length > 0;
  try {
    // Before the chain's own fault, since bad content can be the earlier one.
    if (run && !(fault && keyRows.some(({ wrapped }) => !wrapped.some(Boolean))))
      result.content += await verifyContent(trail, { state: run, keys: keysOf(trail.keyring, run, keyRows) }, events);
    if (!fault) await verifyProjections(trail, id, run, events, stored, row);
  } catch (error) {
    if (fault || !(error instanceof BrokenChain) || !(await hasMoved())) throw error;
  }
  if (fault) throw fault;
}

async function verifyProjections(
  trail: Trail,
  id: string,
  run: RunState | undefined,
  events: JournalEvent[],
  stored: Tables['runs'] | undefined,
  row: Tables['runs'] | undefined,
): Promise<void> {
  const isStale = run && stored && stored.status !== statusOf(run);
  const again =
    run && (await trail.database.sql.selectFrom('runs').select('seq').where('id', '=', id).executeTakeFirst());
  if (again?.seq !== stored?.seq && run) return;
  const table = run
    ? isStale
      ? 'runs'
      : await wrongProjection(trail, run, events, stored, row)
    : await wrongLocks(trail, events as unknown as AdminEvent[]);
  if (table) throw new BrokenChain(id, events.length, `and those before it do not match the table "${table}"`);
}

async function wrongLocks({ queries }: Trail, events: AdminEvent[]): Promise<string | undefined> {
  const last = events.findLast((event) => event.type === 'credential.locked' || event.type === 'credential.unlocked');
  return last &&
    Object.keys((await queries.get<Locks>(LOCKS)) ?? {})
      .sort()
      .join() !== last.data.locked.join()
    ? 'shared'
    : undefined;
}

async function* eventsOf(
  { queries, keyring }: Trail,
  id: string,
): AsyncGenerator<{ event: JournalEvent; hash: string }> {
  for (let last: { seq: number; hash: string | null } = { seq: 0, hash: null }; ;) {
    await breathe();
    const rows = await queries.events(id, last.seq, EVENTS_PER_PAGE);
    for (const row of rows) {
      yield { event: openEvent(keyring, row, last.seq + 1, last.hash), hash: row.hash };
      last = row;
    }
    if (rows.length < EVENTS_PER_PAGE) return;
  }
}

async function verifyContent(trail: Trail, { state, keys }: Run, events: JournalEvent[]): Promise<number> {
  const named = new Map<string, { seq: number; name: string; ref: ContentRef }>();
  for (const { seq, content } of events)
    for (const [name, ref] of Object.entries(content) as [string, ContentRef][])
      if (!named.has(ref.digest) && !isErased(state, ref)) named.set(ref.digest, { seq, name, ref });
  const queue = [...named.values()];
  for (let start = 0, end = 0; start < queue.length; start = end) {
    for (let bytes = 0; end < queue.length && end - start < EVENTS_PER_PAGE && bytes < CONTENT_BYTES_PER_QUERY; end++)
      bytes += queue[end]?.ref.bytes ?? 0;
    await breathe();
    const some = queue.slice(start, end);
    const query = trail.database.sql.selectFrom('content').selectAll().where('run_id', '=', state.id);
    const rows = new Map(
      (
        await query
          .where(
            'digest',
            'in',
            some.map(({ ref }) => ref.digest),
          )
          .execute()
      ).map((row) => [row.digest, row]),
    );
    for (const { seq, name, ref } of some) {
      const row = rows.get(ref.digest);
      if (!row) throw new BrokenChain(state.id, seq, `has lost its content "${name}"`);
      try {
        openContent(keys[retentionOf(ref)], row);
      } catch {
        throw new BrokenChain(state.id, seq, `has content "${name}" that was changed`);
      }
    }
  }
  return named.size;
}
