import {
  ApplicationFailure,
  DefaultFailureConverter,
  type FailureConverter,
  type SerializationContext,
} from '@temporalio/common';
import { isRunId, OBSTACLE } from '../core/protocol.js';

const plain = new DefaultFailureConverter();
const encoding = new DefaultFailureConverter({ encodeCommonAttributes: true });

function isOurs(context: SerializationContext | undefined): boolean {
  return context !== undefined && 'workflowId' in context && isRunId(context.workflowId);
}

function isObstacle(error: unknown): boolean {
  return error instanceof ApplicationFailure && error.type === OBSTACLE;
}

/** Puts the messages of a run's failures into payloads, where the codec reaches them. Other workflows keep theirs. */
export const failureConverter: FailureConverter = {
  errorToFailure: (error, payloads, context) =>
    (isOurs(context) && !isObstacle(error) ? encoding : plain).errorToFailure(error, payloads, context),
  failureToError: (failure, payloads, context) => plain.failureToError(failure, payloads, context),
};
