import { LedgerunError, messageOf } from '../core/errors.js';
import { isTooDeep } from '../core/json.js';
import { limits } from '../core/limits.js';

/** A client that is cut off while it sends sees a broken pipe, and not our answer. So read on, this far. */
const DISCARD_BYTES = 8 * limits.requestBytes;

export async function readBytes(body: AsyncIterable<Uint8Array> | undefined, maxBytes: number): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of body ?? []) {
    bytes += chunk.length;
    if (bytes <= maxBytes) chunks.push(chunk);
    if (bytes > DISCARD_BYTES) break;
  }
  if (bytes <= maxBytes) return Buffer.concat(chunks);
  throw new LedgerunError(
    'too_large',
    `The body is larger than ${maxBytes / 2 ** 20} MB. Give the agent a tool that reads the large part.`,
  );
}

/** An empty body is an empty object. */
export async function readJson(request: Request): Promise<unknown> {
  const bytes = await readBytes(request.body?.values({ preventCancel: true }), limits.requestBytes);
  let value: unknown;
  try {
    value = JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(bytes) || '{}');
  } catch (error) {
    throw new LedgerunError('invalid', `The body is not JSON in UTF-8: ${messageOf(error)}`);
  }
  if (!isTooDeep(value)) return value;
  throw new LedgerunError('invalid', `The body nests deeper than ${limits.jsonDepth} levels. Flatten it.`);
}
