import type { JournalEvent } from '../core/schemas/events.js';
import type { Verification } from '../core/schemas/views.js';
import { openContent, type Retention } from './content.js';
import { adminChain, isAdminChain } from './journal/admin-chain.js';
import { BrokenChain, openEvent } from './journal/chain.js';
import { type Run, unwrapKeys } from './journal/run-cache.js';
import { noSuchRun } from './journal/transaction.js';
import type { Trail } from './trail.js';

const RUNS_PER_PAGE = 500;
const EVENTS_PER_PAGE = 500;
const CONTENT_BYTES_PER_QUERY = 16 * 1024 * 1024;
const MAX_FAULTS = 100;

/** Checks every event's hash, MAC and place, and all content that it names. Safe while runs are live. */
export async function verifyStore(trail: Trail, only: { tenant?: string; runId?: string } = {}): Promise<Verification> {
  const result: Verification = { ok: true, runs: 0, events: 0, content: 0, faults: [] };
  for await (const runId of only.runId ? [only.runId] : runIds(trail)) {
    try {
      if (!isAdminChain(runId)) await verifyRun(trail, runId, only.tenant, result);
      else if (!only.tenant || runId === adminChain(only.tenant)) await verifyAdminChain(trail, runId, result);
    } catch (error) {
      if (!(error instanceof BrokenChain)) throw error;
      result.ok = false;
      if (result.faults.push({ runId, seq: error.seq, problem: error.problem }) === MAX_FAULTS) break;
    }
  }
  if (only.runId && result.runs === 0) throw noSuchRun(only.runId);
  return result;
}

/** Every run that has left a trace in any table, so that deleting its events alone does not hide it. */
async function* runIds({ database: { sql } }: Trail): AsyncGenerator<string> {
  for (let after = ''; ; ) {
    const pages = await Promise.all([
      sql
        .selectFrom('events')
        .select('run_id as id')
        .distinct()
        .where('run_id', '>', after)
        .orderBy('run_id')
        .limit(RUNS_PER_PAGE)
        .execute(),
      sql.selectFrom('runs').select('id').where('id', '>', after).orderBy('id').limit(RUNS_PER_PAGE).execute(),
      sql
        .selectFrom('keys')
        .select('owner as id')
        .where('purpose', '=', 'evidence')
        .where('owner', '>', after)
        .orderBy('owner')
        .limit(RUNS_PER_PAGE)
        .execute(),
    ]);
    const ids = [...new Set(pages.flat().map(({ id }) => id))].sort().slice(0, RUNS_PER_PAGE);
    yield* ids;
    if (ids.length < RUNS_PER_PAGE) return;
    after = ids.at(-1) as string;
  }
}

async function verifyRun(trail: Trail, runId: string, tenant: string | undefined, result: Verification): Promise<void> {
  const { sql } = trail.database;
  // The head is read first: a live run can only have grown past it since.
  const head = await sql
    .selectFrom('runs')
    .select(['seq', 'hash', 'tenant'])
    .where('id', '=', runId)
    .executeTakeFirst();
  const keyRows = await sql.selectFrom('keys').selectAll().where('owner', '=', runId).execute();
  let rows = await trail.queries.events(runId, 0, EVENTS_PER_PAGE);
  if (!head && keyRows.length + rows.length === 0) return;
  if (tenant && head && head.tenant !== tenant) return;
  result.runs++;

  let last: { seq: number; hash: string | null } = { seq: 0, hash: null };
  let keys: Run['keys'] | undefined;
  while (rows.length > 0) {
    const events: JournalEvent[] = [];
    try {
      for (const row of rows) {
        const event = openEvent(trail.keyring, row, last.seq + 1, last.hash);
        if (row.seq === head?.seq && row.hash !== head.hash) throw new BrokenChain(runId, row.seq, 'was replaced');
        keys ??= unwrapKeys(trail.keyring, runId, keyRows);
        events.push(event);
        last = row;
      }
    } finally {
      // Also on the way out with a fault, since bad content before it is the first fault.
      result.events += events.length;
      if (keys) result.content += await verifyContent(trail, keys, events);
    }
    rows = rows.length < EVENTS_PER_PAGE ? [] : await trail.queries.events(runId, last.seq, EVENTS_PER_PAGE);
  }
  if (last.seq < (head?.seq ?? 1)) throw new BrokenChain(runId, last.seq + 1, 'is missing: the journal was cut short');
  if (!head) throw new BrokenChain(runId, 1, 'belongs to a run that was removed from the list of runs');
}

async function verifyAdminChain({ queries, keyring }: Trail, id: string, result: Verification): Promise<void> {
  let last: { seq: number; hash: string | null } = { seq: 0, hash: null };
  for (
    let rows = await queries.events(id, 0, EVENTS_PER_PAGE);
    rows.length > 0;
    rows = await queries.events(id, last.seq, EVENTS_PER_PAGE)
  ) {
    for (const row of rows) {
      openEvent(keyring, row, last.seq + 1, last.hash);
      last = row;
      result.events++;
    }
  }
}

async function verifyContent(trail: Trail, keys: Run['keys'], events: JournalEvent[]): Promise<number> {
  const named = new Map<string, { event: JournalEvent; name: string; bytes: number }>();
  for (const event of events) {
    for (const [name, { digest, bytes }] of Object.entries(event.content)) {
      if (!named.has(digest)) named.set(digest, { event, name, bytes });
    }
  }
  const queue = [...named];
  while (queue.length > 0) {
    let bytes = 0;
    const full = queue.findIndex(([, ref]) => {
      bytes += ref.bytes;
      return bytes > CONTENT_BYTES_PER_QUERY;
    });
    const some = queue.splice(0, full < 0 ? queue.length : full + 1);
    const runId = (events[0] as JournalEvent).runId;
    const digests = some.map(([digest]) => digest);
    const query = trail.database.sql.selectFrom('content').selectAll().where('run_id', '=', runId);
    const rows = new Map((await query.where('digest', 'in', digests).execute()).map((row) => [row.digest, row]));
    for (const [digest, { event, name }] of some) {
      const row = rows.get(digest);
      if (!row) throw new BrokenChain(runId, event.seq, `has lost its content "${name}"`);
      try {
        openContent(keys[row.retention as Retention], row);
      } catch {
        throw new BrokenChain(runId, event.seq, `has content "${name}" that was changed`);
      }
    }
  }
  return named.size;
}
