import { z } from 'zod';
import {
  headersOf,
  manyRequests,
  type Placement,
  requestIdOf,
  retryAfterOf,
  singleRequest,
} from '../../core/decisions/classify.js';
import { placeByRequests, type Sent } from '../../core/decisions/requests.js';
import { validate } from '../../core/definitions/schema.js';
import type { AnyTool, ToolContext } from '../../core/definitions/tool.js';
import { effectOf } from '../../core/definitions/tool-rules.js';
import { messageOf } from '../../core/errors.js';
import { isTooDeep } from '../../core/json.js';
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

/** `sent` fills with the requests that the tool makes with `ctx.fetch`. */
export async function callFunction(
  tool: AnyTool,
  args: unknown,
  context: ToolContext,
  sent: Sent[],
): Promise<CallResult> {
  let value: unknown;
  try {
    value = await tool.run(args, context);
  } catch (error) {
    const standard = effectOf(tool) === 'read' ? singleRequest(error) : manyRequests(error);
    const seen = placeByRequests(sent, error, standard);
    // No hook can talk away a doubt that the wire has shown.
    const placed = seen?.ending === 'perhaps-executed' ? seen : reclassified(tool, error, seen ?? standard);
    return failure(error, placed, context.signal);
  }
  return returned(tool, value);
}

export async function returned(tool: AnyTool, value: unknown): Promise<CallResult> {
  const result = await toJson(tool, value);
  return 'json' in result ? { ending: 'succeeded', json: result.json } : unusable(tool, result.problem, result.kept);
}

/** A write that returned has happened. Calling it failed would invite the model to repeat it. */
export function unusable(tool: AnyTool, problem: string, json = 'null'): CallResult {
  if (effectOf(tool) !== 'read') return { ending: 'succeeded', json, flaw: problem };
  return { ending: 'rejected', category: 'schema', message: problem };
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

/** As the tool's `classifyError` has it, if it has a say. */
export function reclassified(tool: AnyTool, error: unknown, standard: Placement): Placement {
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
    if (isTooDeep(result, limits.resultDepth))
      return { problem: `The result is circular, or nests deeper than ${limits.resultDepth} levels. Flatten it.` };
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
