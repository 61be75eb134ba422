import { DefaultFailureConverter, type FailureConverter, type SerializationContext } from '@temporalio/common';
import { isRunId } from '../core/protocol.js';

const plain = new DefaultFailureConverter();
const encoding = new DefaultFailureConverter({ encodeCommonAttributes: true });

function isOurs(context: SerializationContext | undefined): boolean {
  return context !== undefined && 'workflowId' in context && isRunId(context.workflowId);
}

/** Puts the messages of a run's failures into payloads, where the codec reaches them. Other workflows keep theirs. */
export const failureConverter: FailureConverter = {
  errorToFailure: (error, payloads, context) =>
    (isOurs(context) ? encoding : plain).errorToFailure(error, payloads, context),
  failureToError: (failure, payloads, context) => plain.failureToError(failure, payloads, context),
};
