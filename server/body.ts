import { LedgerunError, messageOf } from '../core/errors.js';
import { isTooDeep } from '../core/json.js';
import { limits } from '../core/limits.js';

/** A client that is cut off while it sends sees a broken pipe, and not our answer. So read on, this far. */
const DISCARD_BYTES = 8 * limits.requestBytes;

/** An empty body is an empty object. */
export async function readJson({ body }: Request): Promise<unknown> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of body?.values({ preventCancel: true }) ?? []) {
    bytes += chunk.length;
    if (bytes <= limits.requestBytes) chunks.push(chunk);
    if (bytes > DISCARD_BYTES) break;
  }
  if (bytes > limits.requestBytes) {
    const fix = 'Give the agent a tool that reads the large part.';
    throw new LedgerunError('too_large', `The body is larger than ${limits.requestBytes / 2 ** 20} MB. ${fix}`);
  }

  let value: unknown;
  try {
    value = JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(Buffer.concat(chunks)) || '{}');
  } catch (error) {
    throw new LedgerunError('invalid', `The body is not JSON in UTF-8: ${messageOf(error)}`);
  }
  if (!isTooDeep(value)) return value;
  throw new LedgerunError('invalid', `The body nests deeper than ${limits.jsonDepth} levels. Flatten it.`);
}
