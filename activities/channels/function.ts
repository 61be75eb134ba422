import { z } from 'zod';
import {
  headersOf,
  manyRequests,
  type Placement,
  requestIdOf,
  retryAfterOf,
  singleRequest,
} from '../../core/decisions/classify.js';
import { validate } from '../../core/definitions/schema.js';
import { type AnyTool, effectOf, type ToolContext } from '../../core/definitions/tool.js';
import { messageOf } from '../../core/errors.js';
import { limits } from '../../core/limits.js';
import { ending, errorCategory } from '../../core/schemas/fields.js';
import type { CallResult } from '../gate/action.js';

const placement = z.object({
  ending: ending.exclude(['succeeded']),
  category: errorCategory.optional(),
  status: z.int().nonnegative().optional().catch(undefined),
  retryAfterMs: z.number().optional().catch(undefined),
  final: z.boolean().optional(),
});

export async function callFunction(tool: AnyTool, args: unknown, context: ToolContext): Promise<CallResult> {
  let value: unknown;
  try {
    value = await tool.run(args, context);
  } catch (error) {
    return failure(error, place(tool, error), context.signal);
  }
  const result = await toJson(tool, value);
  if ('json' in result) return { ending: 'succeeded', json: result.json };
  // A write that returned has happened. Calling it failed would invite the model to repeat it.
  if (effectOf(tool) !== 'read') return { ending: 'succeeded', json: result.kept ?? 'null', flaw: result.problem };
  return { ending: 'rejected', category: 'schema', message: result.problem };
}

/** A thrown error as a call's result, with what its response headers say. */
export function failure(error: unknown, placed: Placement, signal: AbortSignal): CallResult {
  const headers = headersOf(error);
  return {
    ...placed,
    category: signal.aborted && placed.category === 'unexpected' ? 'aborted' : placed.category,
    retryAfterMs: placed.retryAfterMs ?? retryAfterOf(headers, Date.now()),
    vendorRequestId: requestIdOf(headers),
    message: messageOf(error),
  };
}

function place(tool: AnyTool, error: unknown): Placement {
  const standard = effectOf(tool) === 'read' ? singleRequest(error) : manyRequests(error);
  try {
    const own = tool.classifyError?.(error);
    const fields = typeof own === 'string' ? { ending: own } : own;
    return placement.parse(fields ? { ...standard, final: undefined, ...fields } : standard);
  } catch {
    // A hook that fails knows nothing, and the default errs on the side of doubt.
    return { ending: standard.ending, category: standard.category };
  }
}

async function toJson(tool: AnyTool, value: unknown): Promise<{ json: string } | { problem: string; kept?: string }> {
  const checked = tool.output ? await validate(tool.output, value) : { value };
  let json: string;
  try {
    const result = 'value' in checked ? checked.value : value;
    json = JSON.stringify(result, lossless) ?? 'null';
  } catch (error) {
    return { problem: `The result cannot be written as JSON: ${messageOf(error)}` };
  }
  if (Buffer.byteLength(json) > limits.resultBytes) {
    return { problem: `The result is larger than ${limits.resultBytes} bytes. Return a reference to it instead.` };
  }
  return 'problem' in checked ? { problem: `The result misses its schema. ${checked.problem}`, kept: json } : { json };
}

/** JSON.stringify would throw on the first of these, and silently empty the others. */
function lossless(_key: string, value: unknown): unknown {
  if (typeof value === 'bigint') return String(value);
  if (value instanceof Map) return Object.fromEntries(value);
  return value instanceof Set ? [...value] : value;
}
