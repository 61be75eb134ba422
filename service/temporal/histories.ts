import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import { isGrpcServiceError, type WorkflowExecutionInfo } from '@temporalio/client';
import proto from '@temporalio/proto';
import { isRunId } from '../../core/protocol.js';
import { afterReset } from '../../trail/acts/reset.js';
import { revoke } from '../../trail/acts/revoke.js';
import type { Trail } from '../../trail/trail.js';
import type { Temporal } from './couriers.js';

const { History } = proto.temporal.api.history.v1;
const GRPC_NOT_FOUND = 5;
const CLOSING = /^workflowExecution(Completed|Failed|Canceled|Terminated|TimedOut|ContinuedAsNew)EventAttributes$/;
/** Temporal's list of workflows lags behind their state, so each look goes back this far. */
const LOOK_BACK_MS = 60_000;

/** Copies a closed workflow's history into the trail, which outlasts Temporal's retention. False while it is open. */
export async function archiveHistory(
  trail: Trail,
  { client }: Temporal,
  runId: string,
  execution: string,
): Promise<boolean> {
  let history: proto.temporal.api.history.v1.IHistory;
  try {
    history = await client.workflow.getHandle(runId, execution).fetchHistory();
  } catch (error) {
    // Temporal has forgotten it. The journal shows the gap: it has no `history.archived`.
    if (isGrpcServiceError(error) && error.code === GRPC_NOT_FOUND) return true;
    throw error;
  }
  const events = history.events ?? [];
  if (!Object.keys(events.at(-1) ?? {}).some((field) => CLOSING.test(field))) return false;

  const data = (await promisify(gzip)(History.encode(history).finish(), { level: 1 })).toString('base64');
  await trail.journal.write(runId, (run) => {
    if (run.state.archived.has(execution) || run.state.erased.has('evidence')) return;
    const content = { history: run.store({ format: 'temporal.api.history.v1.History+gzip', data }) };
    run.append('history.archived', { execution, events: events.length }, content);
  });
  return true;
}

/** Finds workflows that were closed from outside, which gives them no chance to record their own end. */
export class Terminations {
  private since = 0;
  private seen = new Set<string>();
  private lag = { ms: 0, measuredAt: Number.NEGATIVE_INFINITY };

  constructor(
    private readonly trail: Trail,
    private readonly temporal: Temporal,
  ) {}

  async record(): Promise<void> {
    const { client, taskQueue } = this.temporal;
    const closed = `ExecutionStatus IN ("Terminated", "TimedOut") AND CloseTime > "${new Date(this.since).toISOString()}"`;
    const since = Date.now() - (await this.lagMs()) - LOOK_BACK_MS;
    const seen = new Set<string>();
    for await (const info of client.workflow.list({
      query: `TaskQueue = ${JSON.stringify(taskQueue)} AND ${closed}`,
    })) {
      if (!this.seen.has(info.runId)) await this.recordOne(info);
      seen.add(info.runId);
    }
    Object.assign(this, { since, seen });
  }

  /** How far Temporal's clock is behind ours, at most. It notes the time of each poll. Without those, the last figure stands. */
  private async lagMs(): Promise<number> {
    if (performance.now() - this.lag.measuredAt < LOOK_BACK_MS) return this.lag.ms;
    const { client, taskQueue } = this.temporal;
    const request = { namespace: client.options.namespace, taskQueue: { name: taskQueue } };
    const { pollers } = await client.workflowService.describeTaskQueue(request).catch(() => ({ pollers: [] }));
    const polledAt = Math.max(0, ...pollers.map(({ lastAccessTime }) => Number(lastAccessTime?.seconds ?? 0) * 1000));
    if (polledAt > 0) this.lag = { ms: Math.max(0, Date.now() - polledAt), measuredAt: performance.now() };
    return this.lag.ms;
  }

  private async recordOne({ workflowId, runId: execution }: WorkflowExecutionInfo): Promise<void> {
    if (!isRunId(workflowId)) return;
    // A reset terminates one execution too, but the run goes on in the next.
    const isLast = (await this.temporal.client.workflow.getHandle(workflowId).describe()).runId === execution;
    await this.trail.journal.transact({ runs: [workflowId] }, async (transaction) => {
      const known = transaction.runs.get(workflowId);
      if (!known || known instanceof Error || known.state.archived.has(execution)) return;
      const run = transaction.run(workflowId);
      await (isLast ? revoke(transaction, run, 'terminate') : afterReset(transaction, run));
      run.enqueue({ kind: 'archive', execution });
    });
  }
}
