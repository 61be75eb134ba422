import { describeShortfall, spentOf } from '../../core/decisions/budget.js';
import { LedgerunError } from '../../core/errors.js';
import type { JournalEvent } from '../../core/schemas/events.js';
import type { ContentRef } from '../../core/schemas/fields.js';
import type { RunsQuery } from '../../core/schemas/requests.js';
import type { ProcessView, RunPage, RunSummary, RunView } from '../../core/schemas/views.js';
import { addTo, emptyMeter } from '../../core/state/charges.js';
import { retentionView } from '../../core/state/retention.js';
import { type RunState, waitsOf } from '../../core/state/run.js';
import { inDollars, type Summary, summarize } from '../../core/state/summary.js';
import { erasedError } from '../../trail/journal/run-cache.js';
import type { RunWriter } from '../../trail/journal/run-writer.js';
import type { Transaction } from '../../trail/journal/transaction.js';
import { Viewer } from '../access/viewer.js';
import { type Context, readRun, scopeOf, writeRun } from '../context.js';
import { changes } from './changes.js';

/** A run at one moment, before its content is read. */
export interface Snapshot extends Pick<RunState, 'start' | 'usage' | 'output' | 'pause' | 'end'> {
  summary: Summary;
  hasChildren: boolean;
}

export function snapshot(run: RunState): Snapshot {
  return {
    start: run.start,
    summary: summarize(run),
    hasChildren: run.children.size > 0,
    usage: { ...run.usage },
    output: run.output,
    pause: run.pause,
    end: run.end,
  };
}

export async function getRun(context: Context, runId: string): Promise<RunView> {
  const view = await readRunView(context, await readRun(context, runId, snapshot));
  if (view.status === 'running') view.stall = (await context.stalls.of(runId)) ?? null;
  return view;
}

/** The run once it has ended or waits for a person, or as it is when `seconds` have passed. */
export async function awaitRun(
  context: Context,
  runId: string,
  seconds: number,
  signal: AbortSignal,
): Promise<RunView> {
  const deadline = Date.now() + seconds * 1000;
  for await (const _ of changes(context, runId, signal, { matters: mayStop })) {
    if (Date.now() >= deadline || (await readRun(context, runId, (run) => run.end || waitsOf(run).needsPerson))) break;
  }
  return getRun(context, runId);
}

/** The bulk of a run's events cannot stop it, and so are not worth a look. */
function mayStop(event: JournalEvent): boolean {
  return event.type === 'call.finished' ? event.data.reaction === 'settle' : event.type !== 'call.prepared';
}

export async function readRunView(
  context: Context,
  { start, summary, hasChildren, usage, output, pause, end }: Snapshot,
): Promise<RunView> {
  const viewer = await Viewer.of(context, summary.id);
  const above = await Promise.all(start.data.ancestors.map((id) => context.trail.journal.read(id, (run) => run.kept)));
  const { error, reason } = (end?.event.content ?? {}) as Record<string, ContentRef | undefined>;
  const below = hasChildren ? await context.trail.queries.below(summary.id) : emptyMeter;
  return {
    ...(await named(context, summary)),
    output: await viewer.value(output),
    error: await viewer.value<string>(error ?? reason),
    rootId: start.data.ancestors.at(-1) ?? summary.id,
    pausedBy:
      pause && !end
        ? { type: pause.type, seq: pause.seq, owner: 'owner' in pause.data ? pause.data.owner : null }
        : null,
    pause: pause && !end ? describePause(pause) : null,
    stall: null,
    spent: inDollars(spentOf(addTo({ ...below }, usage))),
    process: await processOf(viewer),
    retention: retentionView(viewer.run, viewer.run.kept || above.includes(true), context.catalog.config.retention),
    inFlight: inFlightAt(end),
  };
}

export async function processOf(viewer: Viewer): Promise<ProcessView | null> {
  const { time: startedAt, data, content } = viewer.run.start;
  const described = await viewer.value<Pick<ProcessView, 'executable' | 'cwd' | 'host' | 'signer'>>(content.process);
  if (!data.process || !described) return null;
  return {
    ...(typeof described === 'string'
      ? { executable: described, cwd: described, host: described, signer: null }
      : described),
    ...data.process,
    startedAt,
  };
}

/** Does `work`, and gives the run as it left it. */
export async function changeRun(
  context: Context,
  runId: string,
  work: (run: RunWriter, transaction: Transaction) => void | Promise<void>,
  locks?: string[],
): Promise<RunView> {
  const changed = await writeRun(
    context,
    runId,
    async (run, transaction) => {
      await work(run, transaction);
      await transaction.drawConsequences();
      return snapshot(run.state);
    },
    locks,
  );
  return readRunView(context, changed);
}

export function inFlightAt(end: RunState['end']): string[] {
  return end?.event.type === 'run.revoked' ? end.event.data.inFlight : [];
}

export async function listRuns(context: Context, query: RunsQuery): Promise<RunPage> {
  const { trail, caller } = context;
  const subject = query.subject && (await trail.tenantKeys.digester(caller.tenant))('subject', query.subject);
  const { items, next } = await trail.queries.runs(scopeOf(context), { ...query, subject });
  const runs: RunSummary[] = [];
  for (const summary of items) runs.push(await named(context, summary));
  return { runs, next };
}

/** One piece of a run's content, as JSON. */
export async function getContent(context: Context, runId: string, digest: string): Promise<string> {
  const viewer = await readRun(context, runId, (run) => new Viewer(context, run).requireReader());
  const { content } = context.trail;
  // This process may still remember what another has erased.
  const found =
    viewer.run.erased.size > 0 ? (await content.salvage(runId, [digest])).found : await content.find(runId, [digest]);
  const json = found.get(digest);
  if (json !== undefined) return (await viewer.open())(json);
  if (viewer.run.erased.size > 0) throw erasedError(runId);
  throw new LedgerunError('not_found', `${runId} has no such content. Take the digest from an event's \`content\`.`);
}

export function describePause(pause: NonNullable<RunState['pause']>): string {
  if (pause.type === 'budget.reached')
    return `${describeShortfall(pause.data, pause.runId)} Resume with a higher limit, or revoke.`;
  if (pause.type === 'run.restored') {
    const since = pause.data.backupAt ?? 'the backup';
    return `The store was restored, and does not know what the run did after ${since}. Check at the vendors, deny what is done already, and resume with a reason; or revoke.`;
  }
  if (pause.type === 'gaps.blocked') {
    const { gaps, next } = pause.data;
    return `The run is critical, and ${next} waits on these gaps: ${gaps.join(', ')}. Accept each with \`ledgerun except ${pause.runId} GAP --reason …\`, or revoke.`;
  }
  if (pause.type === 'breaker.tripped') {
    const { cause, name, operations } = pause.data;
    const what = cause === 'same_error' ? 'failed with the same error' : 'gave the same result to the same call';
    return `${name} ${what} ${operations.length} times: ${operations.join(', ')}. Resume the run, or revoke it.`;
  }
  return (
    'The journal lacks events that the workflow has seen, as after a restore, so it cannot tell which writes were ' +
    'made. Put the newer journal back, or check the vendors and revoke the run.'
  );
}

async function named({ trail }: Context, summary: Summary): Promise<RunSummary> {
  return { ...summary, initiator: await trail.identities.name(summary.initiator) };
}
