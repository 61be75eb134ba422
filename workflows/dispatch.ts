import {
  ParentClosePolicy,
  scheduleActivity,
  scheduleLocalActivity,
  sleep,
  startChild,
  WorkflowIdReusePolicy,
} from '@temporalio/workflow';
import type { Activities } from '../activities/activities.js';
import { ACTIVITY_PREFIX, type Launch, WORKFLOW_TASK_TIMEOUT } from '../core/protocol.js';

export type ActivityName = keyof Activities;
export type InputOf<Name extends ActivityName> = Parameters<Activities[Name]>[0];
export type ResultOf<Name extends ActivityName> = Awaited<ReturnType<Activities[Name]>>;

// The gate enforces each call's own timeout, and a missed heartbeat shows a lost worker long before this.
const startToCloseTimeout = '25h';

// These retries serve a lost worker or a store that is down. The gate never sends again because of one.
const ordinary = {
  startToCloseTimeout,
  heartbeatTimeout: '3s',
  retry: { initialInterval: '100ms', maximumInterval: '5s' },
} as const;
const once = { startToCloseTimeout, retry: { maximumAttempts: 1 } } as const;

/** Runs an activity until it gives a result. */
export async function dispatch<Name extends ActivityName>(
  name: Name,
  input: InputOf<Name>,
  local: boolean,
): Promise<ResultOf<Name>> {
  if (local) {
    try {
      return await scheduleLocalActivity<ResultOf<Name>>(ACTIVITY_PREFIX + name, [input], once);
    } catch {
      // Local retries would hold the workflow task open and grow the history. The server's do neither.
    }
  }
  for (;;) {
    try {
      return await scheduleActivity<ResultOf<Name>>(ACTIVITY_PREFIX + name, [input], ordinary);
    } catch (error) {
      if ((error as Error).name !== 'ActivityFailure') throw error;
      // A reset or an operator failed the activity. What became of its call is in the journal.
      await sleep('1s');
    }
  }
}

/** The parent hears of the child's end through the journal, which outlasts a continue-as-new of either. */
export async function ensureChild({ workflow, input }: Launch): Promise<void> {
  try {
    await startChild(workflow, {
      workflowId: input.runId,
      args: [input],
      workflowIdReusePolicy: WorkflowIdReusePolicy.REJECT_DUPLICATE,
      // By default a parent's continue-as-new would terminate it.
      parentClosePolicy: ParentClosePolicy.ABANDON,
      workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT,
    });
  } catch (error) {
    if ((error as Error).name !== 'WorkflowExecutionAlreadyStartedError') throw error;
  }
}
