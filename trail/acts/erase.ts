import type { Actor, OperationRef } from '../../core/schemas/fields.js';
import {
  erasureBlock,
  keptBy,
  periodOf,
  type Retention,
  type RetentionSettings,
  retentions,
} from '../../core/state/retention.js';
import { forksTag, underTag, undoesTag } from '../journal/projections.js';
import { RUNTIME } from '../journal/run-writer.js';
import type { Transaction } from '../journal/transaction.js';
import type { Scope } from '../queries/queries.js';
import { readMeta } from '../store/meta.js';
import type { Trail } from '../trail.js';

const RUNS_PER_PAGE = 100;
/** A restore loses the holds that came after its backup. This is the time to make them again. */
const AFTER_RESTORE_MS = 7 * 86_400_000;

/** Where a run's content lives on: its descendants, the undos and forks of them all, and those above that copied it. */
export async function heirsOf(trail: Trail, scope: Scope, runId: string, ancestors: string[]): Promise<string[]> {
  const tagged = (tag: string): Promise<string[]> => trail.queries.withTag(scope, tag);
  const ids = new Set([runId, ...(await tagged(underTag(runId)))]);
  for (const above of ancestors) {
    for (const id of await tagged(forksTag(above))) ids.add(id);
    // One that cannot be read may still hold a copy.
    for (const id of await tagged(undoesTag(above))) if (await undoesAny(trail, id, ids).catch(() => true)) ids.add(id);
  }
  for (const id of ids)
    for (const tag of [undoesTag(id), forksTag(id)]) for (const heir of await tagged(tag)) ids.add(heir);
  return [...ids].slice(1);
}

async function undoesAny({ journal, content }: Trail, undoId: string, runIds: Set<string>): Promise<boolean> {
  const list = await journal.read(undoId, ({ start, erased }) =>
    erased.has('evidence') ? undefined : start.content.undoes,
  );
  const writes = await content.readOptional<OperationRef[]>(undoId, list);
  return writes?.some(({ runId }) => runIds.has(runId)) ?? false;
}

export async function blockOn(transaction: Transaction, runId: string): Promise<string | undefined> {
  const { state } = transaction.run(runId);
  const sql = await transaction.query();
  const lineOf = (id: string): string[] => [id, ...transaction.run(id).state.start.data.ancestors];
  const line = lineOf(runId);
  const { undoes } = state.start.data;
  // An undo is held with the run that it undid.
  if (undoes) await transaction.load([undoes]).then(() => transaction.load(lineOf(undoes)));
  const holder = undoes && lineOf(undoes).find((id) => transaction.run(id).state.kept);
  if (holder) return keptBy(holder);
  const undoing = await sql
    .selectFrom('run_tags')
    .innerJoin('runs', 'runs.id', 'run_tags.run_id')
    .select('runs.id')
    .where('run_tags.tenant', '=', state.start.tenant)
    .where('tag', 'in', line.map(undoesTag))
    .where('ended_at', 'is', null)
    .executeTakeFirst();
  if (undoing) return `${undoing.id} is still undoing it. Let that end, or revoke it.`;
  const errand = await sql
    .selectFrom('outbox')
    .select('id')
    .where('run_id', '=', runId)
    .where('kind', '=', 'archive')
    .limit(1)
    .executeTakeFirst();
  return erasureBlock(
    line.map((id) => transaction.run(id).state),
    errand !== undefined,
    transaction.now,
  );
}

/** Destroys the keys of some classes of a run's content, unless something blocks that. Call `database.purge` afterwards. */
export async function erase(
  transaction: Transaction,
  runId: string,
  classes: readonly Retention[],
  cause: 'request' | 'retention',
  actor: Actor,
): Promise<void> {
  const run = transaction.run(runId);
  const left = classes.filter((retention) => !run.state.erased.has(retention));
  if (left.length === 0 || (await blockOn(transaction, runId))) return;
  run.append('content.erased', { classes: left, cause }, {}, actor);
  const sql = await transaction.query();
  for (const { purpose, wrapped } of await sql
    .selectFrom('keys')
    .selectAll()
    .where('owner', '=', runId)
    .where('purpose', 'in', left)
    .execute()) {
    // In place. Deleting a row makes SQLite move its neighbours, which leaves copies of their keys in free space.
    await sql
      .updateTable('keys')
      .set({ wrapped: Buffer.alloc(wrapped.length) })
      .where('owner', '=', runId)
      .where('purpose', '=', purpose)
      .execute();
  }
  await sql.deleteFrom('content').where('run_id', '=', runId).where('retention', 'in', left).execute();
  await sql.deleteFrom('texts').where('run_id', '=', runId).execute();
}

/**
 * Erases what has outlived its period, and tells how many runs it had to leave. The list of runs only finds them: each
 * is judged by its events.
 */
export async function expire({ database, journal }: Trail, settings: RetentionSettings | undefined): Promise<number> {
  const restored = await readMeta(database.sql, 'restored');
  if (restored && Date.now() < Number(restored) + AFTER_RESTORE_MS) return 0;
  let [found, erased] = [0, 0];
  for (const [level, retention] of (['transcript', 'evidence'] as const).entries()) {
    const period = periodOf(settings, retention);
    // In the order of its index, or PostgreSQL reads every run.
    const due = database.sql
      .selectFrom('runs')
      .select(['id', 'ended_at'])
      .where('erased', '=', level)
      .where('ended_at', '<', Math.max(0, Date.now() - period))
      .orderBy('ended_at')
      .orderBy('id')
      .limit(RUNS_PER_PAGE);
    for (let page = Number.isFinite(period) ? await due.execute() : []; page.length > 0;) {
      const expiring = page.map(({ id }) =>
        journal.write(id, async ({ state, now }, transaction) => {
          if (Date.parse(state.end?.event.time ?? '') + period <= now)
            await erase(transaction, id, level === 0 ? [retention] : retentions, 'retention', RUNTIME);
          return state.erased.has(retention);
        }),
      );
      // A damaged run must not keep the others' content.
      erased += (await Promise.allSettled(expiring)).filter((one) => one.status === 'fulfilled' && one.value).length;
      found += page.length;
      const { id, ended_at } = page.at(-1) as (typeof page)[number];
      const later = due.where('ended_at', '>=', ended_at);
      page = await later.where((is) => is('ended_at', '>', ended_at).or('id', '>', id)).execute();
    }
  }
  if (erased > 0) await database.purge();
  return found - erased;
}
