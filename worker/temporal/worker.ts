import { Worker } from '@temporalio/worker';

type Arguments = Parameters<(typeof Worker)['createWorkflowCreator']>;

/**
 * The SDK ends workflow code that takes 5 s, and Node then aborts the process. That also hits a worker which was merely
 * frozen, and the watch costs a new thread for each entry into the code.
 */
export function workerClassFor(hasWorkflows: boolean): typeof Worker {
  // The built-in loop cannot spin, so it needs no watch.
  const isolateExecutionTimeoutMs = (hasWorkflows ? 60_000 : undefined) as number;
  return class extends Worker {
    protected static override createWorkflowCreator(...[bundle, options, logger]: Arguments) {
      return Worker.createWorkflowCreator(
        bundle,
        options.debugMode ? options : { ...options, isolateExecutionTimeoutMs },
        logger,
      );
    }
  };
}
