import {
  type Client,
  WorkflowExecutionAlreadyStartedError,
  WorkflowIdReusePolicy,
  WorkflowNotFoundError,
} from '@temporalio/client';
import { WORKFLOW_TASK_TIMEOUT } from '../../core/protocol.js';
import { closeOrphan } from '../../trail/acts/reset.js';
import { appendDivergence } from '../../trail/acts/restore.js';
import type { Trail } from '../../trail/trail.js';
import type { Couriers } from './courier.js';

export interface Temporal {
  client: Client;
  taskQueue: string;
  /** This process has a worker on the client's connection, which can take a first task without a poll. */
  eager: boolean;
}

const ENDED_BY_ITSELF = ['COMPLETED', 'FAILED', 'CANCELLED'];

export function temporalCouriers({ journal }: Trail, { client, taskQueue, eager }: Temporal): Couriers {
  return {
    async start(runId, { workflow, input }) {
      try {
        await client.workflow.start(workflow, {
          workflowId: runId,
          // By default a closed workflow's id can be started again.
          workflowIdReusePolicy: WorkflowIdReusePolicy.REJECT_DUPLICATE,
          taskQueue,
          args: [input],
          workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT,
          requestEagerStart: eager,
        });
      } catch (error) {
        if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
      }
      return true;
    },
    async signal(runId, { name, wake }, tries) {
      try {
        await client.workflow.getHandle(runId).signal(name, wake);
      } catch (error) {
        if (!(error instanceof WorkflowNotFoundError)) throw error;
        if (await journal.read(runId, (run) => run.end)) return true;
        // It may have yet to start, or its termination to be recorded. If not, the signal waits for the right server.
        if (tries < 2) return false;
        const { status, runId: execution } = await client.workflow.getHandle(runId).describe().catch(noWorkflow);
        if (!ENDED_BY_ITSELF.includes(status.name)) return false;
        // A workflow journals its end before it closes. So this journal is an older one.
        await journal.write(runId, (run) => run.state.end ?? appendDivergence(run, { endOf: execution }));
      }
      return true;
    },
    async orphan(runId, orphan) {
      if (await journal.read(runId, (run) => run.end)) return true;
      // While no worker is up, a workflow that has come back to the operation has a task waiting.
      const { raw } = await client.workflow.getHandle(runId).describe().catch(noWorkflow);
      const isBusy = Boolean(raw.pendingWorkflowTask || raw.pendingActivities?.length);
      await journal.write(runId, (run, transaction) => closeOrphan(transaction, run, orphan, isBusy));
      return true;
    },
  };
}

function noWorkflow(error: unknown): never {
  if (!(error instanceof WorkflowNotFoundError)) throw error;
  throw new Error('Temporal has no workflow for this open run. Check TEMPORAL_ADDRESS, or revoke the run.');
}
