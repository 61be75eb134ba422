import { WorkflowNotFoundError } from '@temporalio/client';
import proto from '@temporalio/proto';
import { LRUCache } from 'lru-cache';
import { OBSTACLE } from '../../core/protocol.js';
import { type RunState, statusOf } from '../../core/state/run.js';
import type { Journal } from '../../trail/journal/journal.js';
import type { Temporal } from './couriers.js';

type Where = Pick<Temporal, 'client' | 'taskQueue'>;

const { PENDING_ACTIVITY_STATE_SCHEDULED: SCHEDULED } = proto.temporal.api.enums.v1.PendingActivityState;
const FAILING_ATTEMPTS = 3;
/** Temporal is asked only about a run that has had no event for this long, and its answer serves as long. */
const QUIET_MS = 5000;
const ANSWER_MS = 1000;
const UNTAKEN_MS = 8000;
/** A run is on record a moment before its workflow starts. */
export const STARTING_MS = 60_000;

/** Says why a run that waits for nobody does not move. The journal cannot: it hears only of what happens. */
export class Stalls {
  private readonly causes = new LRUCache<string, Promise<string | undefined>>({ max: 10_000, ttl: QUIET_MS });

  constructor(
    private readonly journal: Journal,
    private readonly temporal: Where,
  ) {}

  async of(runId: string): Promise<string | undefined> {
    const quiet = await this.journal.read(runId, ifQuiet);
    if (!quiet) return undefined;
    const asking = this.causes.get(runId) ?? this.ask(runId, quiet.isNew);
    this.causes.set(runId, asking, { noUpdateTTL: true });
    const own = await asking;
    if (own || !quiet.childId) return own;
    const below = await this.of(quiet.childId);
    return below && `Its sub-agent ${quiet.childId} has stalled. ${below}`;
  }

  private ask(runId: string, isNew: boolean): Promise<string | undefined> {
    return this.temporal.client
      .withDeadline(Date.now() + ANSWER_MS, () => stallOf(this.temporal, runId, isNew))
      .catch(() => 'Temporal does not answer. The run goes on when it is back.');
  }
}

/** One child is enough to look at: in the end only those that have stalled are open. */
function ifQuiet(run: RunState): { isNew: boolean; childId: string | undefined } | undefined {
  const now = Date.now();
  // A launched process makes its calls without its workflow.
  if (run.updatedAt > now - QUIET_MS || statusOf(run) !== 'running' || run.start.data.process) return undefined;
  const childId = [...run.children.values()].find(({ ended }) => !ended)?.runId;
  return { isNew: Date.parse(run.start.time) > now - STARTING_MS, childId };
}

/** What keeps an open run's workflow from going on, and the fix. */
export async function stallOf(
  { client, taskQueue }: Where,
  runId: string,
  mayBeStarting: boolean,
): Promise<string | undefined> {
  const workflow = await client.workflow
    .getHandle(runId)
    .describe()
    .catch((error: unknown) => (error instanceof WorkflowNotFoundError ? undefined : Promise.reject(error)));
  if (!workflow)
    return mayBeStarting ? undefined : 'Temporal has no workflow for it. Check TEMPORAL_ADDRESS, or revoke the run.';
  if (workflow.status.name !== 'RUNNING') return undefined;
  if (workflow.taskQueue !== taskQueue)
    return `Its workflow is on the task queue "${workflow.taskQueue}". Keep a worker on that one.`;

  const { pendingWorkflowTask: task, pendingActivities: activities } = workflow.raw;
  const untaken = [
    !task?.startedTime && task?.scheduledTime,
    ...(activities ?? []).map(({ state, scheduledTime }) => state === SCHEDULED && scheduledTime),
  ];
  if (untaken.some((since) => since && Number(since.seconds) * 1000 < Date.now() - UNTAKEN_MS))
    return 'No worker takes its tasks. Start `ledgerun worker`, or more of them.';
  if ((task?.attempt ?? 0) >= FAILING_ATTEMPTS)
    return "Its workflow's code keeps failing, as after a change without `patched`. Roll that back; `ledgerun replay` on its history says where.";
  const { activityType, lastFailure } = activities?.find(({ attempt }) => (attempt ?? 0) >= FAILING_ATTEMPTS) ?? {};
  if (!lastFailure) return undefined;
  return lastFailure.applicationFailureInfo?.type === OBSTACLE && !lastFailure.encodedAttributes
    ? (lastFailure.message as string)
    : `Its activity ${activityType?.name} keeps failing. See the workers' log.`;
}
