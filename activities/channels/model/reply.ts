import type { LanguageModelV4GenerateResult, LanguageModelV4Usage } from '@ai-sdk/provider';
import { isTooDeep } from '../../../core/json.js';
import { limits } from '../../../core/limits.js';
import type { StoredReply, ToolCallPart } from '../../../core/reply.js';
import type { TokenUsage } from '../../../core/schemas/fields.js';
import type { Message, Part } from '../../../core/schemas/messages.js';
import { formatMb } from '../../../core/text/format.js';

export class ReplyTooLarge extends Error {
  constructor() {
    super(
      `The model's reply is larger than ${formatMb(limits.replyBytes)}. Lower the agent's settings.maxOutputTokens.`,
    );
  }
}

export function storedReply(result: LanguageModelV4GenerateResult): StoredReply {
  const { content, finishReason, response, structuredOutputText } = result;
  const ids = new Set<string>();
  const parts = content.map((part) => {
    if (part.type !== 'tool-call') return storedPart(part);
    // Providers refuse a transcript in which two calls of one reply share an id.
    let toolCallId = part.toolCallId;
    for (let copy = 2; ids.has(toolCallId); copy++) toolCallId = `${part.toolCallId}_${copy}`;
    ids.add(toolCallId);
    return { ...part, toolCallId };
  });
  return {
    content: parts,
    finishReason: finishReason.unified,
    modelId: response?.modelId,
    responseId: response?.id,
    structuredOutputText,
  };
}

export function storedPart<T extends object>(part: T): Omit<T, 'data'> & { data?: string } {
  return 'data' in part ? { ...part, data: fileText(part.data) } : part;
}

/** The reply as the next prompt carries it. Metadata, such as a reasoning signature, goes back as options. */
export function assistantMessages({ content }: StoredReply): Message[] {
  const parts = content
    .filter(({ type, text }) => type !== 'source' && !(type === 'text' && text === ''))
    .map(({ providerMetadata, ...part }) => ({
      ...part,
      ...(part.type === 'tool-call' && { input: objectOrEmpty((part as ToolCallPart).input) }),
      providerOptions: providerMetadata,
    }));
  return parts.length > 0 ? [{ role: 'assistant', content: parts as Part[] }] : [];
}

export function usageOf(usage: LanguageModelV4Usage | undefined): TokenUsage {
  const count = (tokens: number | undefined): number =>
    Number.isSafeInteger(tokens) ? Math.max(0, tokens as number) : 0;
  return {
    inputTokens: count(usage?.inputTokens?.total),
    outputTokens: count(usage?.outputTokens?.total),
    cacheReadTokens: count(usage?.inputTokens?.cacheRead),
    cacheWriteTokens: count(usage?.inputTokens?.cacheWrite),
    reasoningTokens: count(usage?.outputTokens?.reasoning),
  };
}

/** Providers accept only an object as a past call's input. What was wrong is in that call's result. */
function objectOrEmpty(json: string): unknown {
  try {
    const value: unknown = JSON.parse(json);
    return typeof value === 'object' && value !== null && !Array.isArray(value) && !isTooDeep(value) ? value : {};
  } catch {
    return {};
  }
}

/** Specification v3 gives bytes or base64; v4 wraps those, or a URL. */
function fileText(data: unknown): string {
  if (data instanceof Uint8Array) return Buffer.from(data).toString('base64');
  if (typeof data === 'string') return data;
  const wrapped = data as { data?: unknown; url?: URL };
  return wrapped.url ? String(wrapped.url) : fileText(wrapped.data);
}
