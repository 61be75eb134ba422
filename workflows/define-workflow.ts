import {
  ApplicationFailure,
  CancellationScope,
  CancelledFailure,
  ContinueAsNew,
  condition,
  isCancellation,
} from '@temporalio/workflow';
import type { AnyTool } from '../core/definitions/tool.js';
import type { Conclusion, EndStatus, Position } from '../core/protocol.js';
import { asJson, OperationFailed, Run, type WorkflowInput } from './run.js';
import { RunEnded, Session } from './session.js';

/** Its result attests the end of the journal. */
export type RunWorkflow = (input: WorkflowInput) => Promise<{ status: EndStatus; at: Position }>;

const STOPPED: Conclusion = { status: 'stopped' };

/** Makes ordinary workflow code the workflow of a run. What it returns is the run's output; what it throws fails the run. */
export function defineWorkflow<Tools extends AnyTool = AnyTool, State = unknown>(
  body: (run: Run<Tools, State>) => Promise<unknown>,
): RunWorkflow {
  return workflowOf<Tools, State>(async (run) => ({ status: 'completed', output: asJson(await body(run)) }));
}

export function workflowOf<Tools extends AnyTool, State>(
  body: (run: Run<Tools, State>, input: WorkflowInput) => Promise<Conclusion>,
): RunWorkflow {
  return async (input) => {
    const session = new Session(input);
    // The body may be waiting for something of its own when the run is revoked.
    const stopped = CancellationScope.nonCancellable(() => condition(() => session.stopped)).then(() => STOPPED);
    const conclusion = await Promise.race([
      body(new Run(session, input as WorkflowInput<State>), input).catch(toConclusion),
      stopped,
    ]);
    session.restartWith = undefined;
    await session.drain();
    const status = await session.perform('concludeRun', { conclusion }, true).catch((error: unknown) => {
      if (error instanceof RunEnded) return 'revoked' as const;
      throw error;
    });
    await session.drain();

    if (session.cancelled && status === 'revoked') throw new CancelledFailure('The run was revoked.');
    if (status === 'failed') throw ApplicationFailure.nonRetryable(`The run failed. See: ledgerun show ${input.runId}`);
    return { status, at: session.at };
  };
}

function toConclusion(error: unknown): Conclusion {
  if (error instanceof ContinueAsNew) throw error;
  if (error instanceof RunEnded) return STOPPED;
  if (isCancellation(error)) return { status: 'failed', message: 'The workflow was cancelled.' };
  const messages: string[] = [];
  // Temporal wraps an activity's own error in one that only says "Activity task failed".
  for (let link = error; link instanceof Error && messages.length < 5; link = link.cause) messages.push(link.message);
  return {
    status: 'failed',
    message: messages.join(': ') || String(error),
    operationId: error instanceof OperationFailed ? error.operationId : undefined,
  };
}
