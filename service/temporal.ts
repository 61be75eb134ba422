import {
  type Client,
  WorkflowExecutionAlreadyStartedError,
  WorkflowIdReusePolicy,
  WorkflowNotFoundError,
} from '@temporalio/client';
import { AGENT_WORKFLOW, type AgentStart } from '../core/protocol.js';
import type { Couriers } from './courier.js';

export interface Temporal {
  client: Client;
  taskQueue: string;
  /** This process has a worker on the client's connection, which can take a first task without a poll. */
  eager: boolean;
}

/** Short, since a killed worker's workflow task is given to another only when this has passed. */
const WORKFLOW_TASK_TIMEOUT = '4s';

export function temporalCouriers({ client, taskQueue, eager }: Temporal): Couriers {
  return {
    async start(runId, { at, conversation }) {
      const input: AgentStart = { runId, at, conversation };
      try {
        await client.workflow.start(AGENT_WORKFLOW, {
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
    async signal(runId, { name, wake }) {
      try {
        await client.workflow.getHandle(runId).signal(name, wake);
      } catch (error) {
        // A closed workflow needs no waking, and one that has yet to start reads the journal first.
        if (!(error instanceof WorkflowNotFoundError)) throw error;
      }
      return true;
    },
  };
}
