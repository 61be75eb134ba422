import type { LanguageModelV3GenerateResult, LanguageModelV3Usage } from '@ai-sdk/provider';
import { isTooDeep } from '../../core/json.js';
import type { TokenUsage } from '../../core/schemas/events.js';
import type { Message, Part } from '../../core/schemas/messages.js';

/** A part of a model's reply. Fields that we do not know are kept, and sent back to the provider. */
export interface ReplyPart {
  type: string;
  text?: string;
  data?: string;
  providerMetadata?: unknown;
}

export interface ToolCallPart extends ReplyPart {
  toolCallId: string;
  toolName: string;
  input: string;
}

/** A model's reply as the trail stores it. */
export interface StoredReply {
  content: ReplyPart[];
  finishReason: string;
  /** The model and response id that the provider reported. */
  modelId?: string;
  responseId?: string;
  /** The answer, parsed by the agent's `output` schema. */
  output?: unknown;
}

export function storedReply({ content, finishReason, response }: LanguageModelV3GenerateResult): StoredReply {
  const ids = new Set<string>();
  const parts = content.map((part) => {
    if ('data' in part) return { ...part, data: fileText(part.data) };
    if (part.type !== 'tool-call') return part;
    // Providers refuse a transcript in which two calls of one reply share an id.
    let toolCallId = part.toolCallId;
    for (let copy = 2; ids.has(toolCallId); copy++) toolCallId = `${part.toolCallId}_${copy}`;
    ids.add(toolCallId);
    return { ...part, toolCallId };
  });
  return { content: parts, finishReason: finishReason.unified, modelId: response?.modelId, responseId: response?.id };
}

export function toolCallsOf({ content }: StoredReply): ToolCallPart[] {
  return content.filter((part): part is ToolCallPart => part.type === 'tool-call');
}

export function textOf({ content }: StoredReply): string {
  return content.map((part) => (part.type === 'text' ? part.text : '')).join('');
}

export function answerOf(reply: StoredReply): unknown {
  return 'output' in reply ? reply.output : textOf(reply);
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

export function usageOf(usage: LanguageModelV3Usage | undefined): TokenUsage {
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
