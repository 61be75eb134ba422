import { fileURLToPath } from 'node:url';
import type { DataConverter } from '@temporalio/common';
import { RunCodec } from '../../trail/payloads.js';
import type { Trail } from '../../trail/trail.js';

export const FAILURE_CONVERTER = fileURLToPath(new URL('../../workflows/failure-converter.js', import.meta.url));

/** For a worker, and for a Temporal client that signals or queries a run's own workflow. */
export function dataConverterOf(trail: Trail): DataConverter {
  return { payloadCodecs: [new RunCodec(trail)], failureConverterPath: FAILURE_CONVERTER };
}
