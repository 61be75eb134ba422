import { setTimeout } from 'node:timers/promises';
import { LedgerunError } from '../../core/errors.js';
import type { Erasure, ErasureRequest, Holdings } from '../../core/schemas/trust.js';
import type { RunView } from '../../core/schemas/views.js';
import { CLOSING, retentions, retentionView } from '../../core/state/retention.js';
import { summarize } from '../../core/state/summary.js';
import { blockOn, erase, heirsOf } from '../../trail/acts/erase.js';
import { actorOf } from '../../trail/identities.js';
import { recordAdmin } from '../../trail/journal/admin-chain.js';
import { subjectTag } from '../../trail/journal/projections.js';
import { slices } from '../../trail/store/database.js';
import { accessOf } from '../access/access-log.js';
import { type Context, readRun, scopeOf, writeRun } from '../context.js';
import { changeRun } from '../runs/views.js';

/** A run that has just ended has its history archived within about a second. */
const CLOSING_WAIT_MS = 15_000;
const POLL_MS = 200;
const RUNS_AT_ONCE = 100;

/** Holds a run's content, and its descendants', against expiry and erasure. */
export function keep(context: Context, runId: string, kept: boolean): Promise<RunView> {
  return changeRun(context, runId, (run) => {
    if (kept && run.state.erased.has('evidence'))
      throw new LedgerunError('conflict', `The content of ${runId} is erased already.`);
    if (run.state.kept !== kept) run.append(kept ? 'run.kept' : 'run.released', {}, {}, actorOf(context.caller));
  });
}

export async function holdingsOf(context: Context, subject: string): Promise<Holdings> {
  return { runs: await visit(context, (await runsOf(context, { subject })).ids, false) };
}

/** Destroys the keys of each run that nothing blocks. Doing it again is harmless. */
export async function eraseContent(context: Context, request: ErasureRequest): Promise<Erasure> {
  const { trail, caller } = context;
  const { dryRun = false, run } = request;
  const { ids, subject } = await runsOf(context, request);
  let runs = await visit(context, ids, !dryRun);
  if (dryRun) return { runs, dryRun, at: new Date().toISOString() };

  for (
    const deadline = Date.now() + CLOSING_WAIT_MS;
    Date.now() < deadline && runs.some(({ blocked }) => blocked === CLOSING);
    await setTimeout(POLL_MS)
  ) {
    const again = await visit(
      context,
      runs.filter(({ blocked }) => blocked === CLOSING).map(({ id }) => id),
      true,
    );
    runs = runs.map((one) => again.find(({ id }) => id === one.id) ?? one);
  }
  const blocked = runs.filter((one) => one.blocked).length;
  await recordAdmin(trail.journal, caller.tenant, actorOf(caller), 'erasure.requested', {
    ...accessOf(context),
    run,
    subject,
    erased: runs.length - blocked,
    blocked,
  });
  await trail.database.purge();
  return { runs, dryRun, at: new Date().toISOString() };
}

async function runsOf(
  context: Context,
  { run, subject: given }: ErasureRequest,
): Promise<{ ids: string[]; subject?: string }> {
  const { trail, caller } = context;
  const scope = scopeOf(context);
  if (run === undefined) {
    const subject = (await trail.tenantKeys.digester(caller.tenant))('subject', given as string);
    return { subject, ids: await trail.queries.withTag(scope, subjectTag(subject)) };
  }
  const ancestors = await readRun(context, run, ({ start }) => start.data.ancestors);
  return { ids: [run, ...(await heirsOf(trail, scope, run, ancestors))] };
}

/** Each run, with what the store held of it before. */
async function visit(context: Context, ids: string[], erasing: boolean): Promise<Holdings['runs']> {
  const { catalog, caller } = context;
  const one = (runId: string): Promise<Holdings['runs'][number]> =>
    writeRun(context, runId, async ({ state }, transaction) => {
      const held = await transaction.sizeOf(runId);
      const blocked = state.erased.has('evidence') ? undefined : await blockOn(transaction, runId);
      if (erasing) await erase(transaction, runId, retentions, 'request', actorOf(caller));
      const { id, agent, status, purpose, work, startedAt, endedAt } = summarize(state);
      const { ancestors } = state.start.data;
      const kept = [id, ...ancestors].some((above) => transaction.run(above).state.kept);
      return {
        id,
        agent,
        status,
        purpose,
        work,
        startedAt,
        endedAt,
        ancestors,
        ...held,
        retention: retentionView(state, kept, catalog.config.retention),
        blocked: blocked ?? null,
      };
    });
  const runs: Holdings['runs'] = [];
  for (const some of slices(ids, RUNS_AT_ONCE)) runs.push(...(await Promise.all(some.map(one))));
  return runs;
}
