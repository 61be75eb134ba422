import type { Bound } from '../../../core/decisions/cost.js';
import type { Message } from '../../../core/schemas/messages.js';
import type { Setup } from './generate.js';

/** What providers add to a prompt when it offers tools. */
const TOOL_PREAMBLE_TOKENS = 500;
/** What a file that the provider fetches holds cannot be known. More than this is recorded as an overrun. */
const LINKED_FILE_TOKENS = 5000;
/** Providers scale an image down. The dearest model counts a little less than this for the largest. */
export const IMAGE_TOKENS = 50_000;

/** No token is shorter than a byte, and the JSON around each message outweighs a provider's framing of it. */
export function tokensAtMost(json: string, messages: readonly Message[]): number {
  let tokens = Buffer.byteLength(json);
  for (const { data, mediaType } of messages.flatMap(filesOf)) {
    if (/^\w+:\/\//.test(data)) tokens += LINKED_FILE_TOKENS;
    else if (mediaType?.startsWith('image/')) tokens -= Math.max(0, data.length - IMAGE_TOKENS);
  }
  return tokens;
}

export function setupTokensAtMost(json: string, { tools, responseFormat }: Setup): number {
  return Buffer.byteLength(json) + (tools || responseFormat ? TOOL_PREAMBLE_TOKENS : 0);
}

export function outputTokensAtMost({ maxOutputTokens = 0, providerOptions }: Setup): Bound['outputTokens'] {
  // Anthropic's provider adds the thinking budget to the cap.
  const thinking = Number(
    (providerOptions?.anthropic?.thinking as { budgetTokens?: number } | undefined)?.budgetTokens,
  );
  return maxOutputTokens + (Number.isSafeInteger(thinking) && thinking > 0 ? thinking : 0);
}

export function filesOf(message: Message): { data: string; mediaType?: string }[] {
  return Array.isArray(message.content) ? message.content.filter((part) => 'data' in part) : [];
}
