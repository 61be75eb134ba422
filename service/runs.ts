import { describeShortfall } from '../core/decisions/budget.js';
import { LedgerunError } from '../core/errors.js';
import type { ContentRef, JournalEvent } from '../core/schemas/events.js';
import type { RunsQuery } from '../core/schemas/requests.js';
import type { RunPage, RunSummary, RunView } from '../core/schemas/views.js';
import { type RunState, statusOf } from '../core/state/run.js';
import { type Summary, summarize } from '../core/state/summary.js';
import { changes } from './changes.js';
import { type Context, readRun } from './context.js';

/** A run at one moment, before its content is read. */
export interface Snapshot extends Pick<RunState, 'output' | 'pause' | 'end'> {
  summary: Summary;
}

export function snapshot(run: RunState): Snapshot {
  return { summary: summarize(run), output: run.output, pause: run.pause, end: run.end };
}

export async function getRun(context: Context, runId: string): Promise<RunView> {
  return readRunView(context, await readRun(context, runId, snapshot));
}

/** The run once it has ended or waits for a person, or as it is when `seconds` have passed. */
export async function awaitRun(
  context: Context,
  runId: string,
  seconds: number,
  signal: AbortSignal,
): Promise<RunView> {
  const deadline = Date.now() + seconds * 1000;
  for await (const _ of changes(context, runId, signal, mayStop)) {
    if (Date.now() >= deadline || (await readRun(context, runId, statusOf)) !== 'running') break;
  }
  return getRun(context, runId);
}

/** The bulk of a run's events cannot stop it, and so are not worth a look. */
function mayStop(event: JournalEvent): boolean {
  return event.type === 'call.finished' ? event.data.reaction === 'settle' : event.type !== 'call.prepared';
}

export async function readRunView(context: Context, { summary, output, pause, end }: Snapshot): Promise<RunView> {
  const { content } = context.trail;
  const { error, reason } = (end?.event.content ?? {}) as Record<string, ContentRef | undefined>;
  return {
    ...(await named(context, summary)),
    output: (await content.readOptional(summary.id, output)) ?? null,
    error: (await content.readOptional<string>(summary.id, error ?? reason)) ?? null,
    pause: pause && !end ? describePause(pause) : null,
  };
}

export async function listRuns(context: Context, query: RunsQuery): Promise<RunPage> {
  const { trail, caller } = context;
  const subject = query.subject && (await trail.tenantKeys.digester(caller.tenant))('subject', query.subject);
  const { items, next } = await trail.queries.runs(caller.tenant, { ...query, subject });
  const runs: RunSummary[] = [];
  for (const summary of items) runs.push(await named(context, summary));
  return { runs, next };
}

/** One piece of a run's content, as JSON. */
export async function getContent(context: Context, runId: string, digest: string): Promise<string> {
  await readRun(context, runId, () => {});
  const json = (await context.trail.content.find(runId, [digest])).get(digest);
  if (json !== undefined) return json;
  throw new LedgerunError('not_found', `${runId} has no such content. Take the digest from an event's \`content\`.`);
}

export function describePause(pause: NonNullable<RunState['pause']>): string {
  if (pause.type === 'budget.reached')
    return `${describeShortfall(pause.data)} Resume the run with a higher limit, or revoke it.`;
  return (
    'The journal lacks events that the workflow has seen, as after a restore, so it cannot tell which writes were ' +
    'made. Put the newer journal back, or check the vendors and revoke the run.'
  );
}

async function named({ trail }: Context, summary: Summary): Promise<RunSummary> {
  return { ...summary, initiator: await trail.identities.name(summary.initiator) };
}
