import type {
  LanguageModelV4,
  LanguageModelV4CallOptions,
  LanguageModelV4Content,
  LanguageModelV4GenerateResult,
  LanguageModelV4Reasoning,
  LanguageModelV4Text,
} from '@ai-sdk/provider';
import { limits } from '../../../core/limits.js';
import { ReplyTooLarge, storedPart } from './reply.js';

const PASSING = /^(stream-start|ping|raw|tool-input-\w+)$/;

/** Streams a reply into the form that a call without streaming gives. Nothing of a broken stream is kept. */
export async function generateStreaming(
  model: LanguageModelV4,
  options: LanguageModelV4CallOptions,
  on: { headers(headers: unknown): void; text(text: string): void },
): Promise<LanguageModelV4GenerateResult> {
  const { stream, response } = await model.doStream(options);
  on.headers(response?.headers);
  const content: LanguageModelV4Content[] = [];
  const blocks = new Map<string, LanguageModelV4Text | LanguageModelV4Reasoning>();
  let about = {};
  let result: LanguageModelV4GenerateResult | undefined;
  let bytes = 0;

  for await (const part of stream) {
    bytes += Buffer.byteLength(
      'delta' in part ? part.delta : part.type === 'error' ? '' : JSON.stringify(storedPart(part)),
    );
    if (bytes > limits.replyBytes) throw new ReplyTooLarge();
    const [, type, phase] = /^(text|reasoning)-(start|delta|end)$/.exec(part.type) ?? [];
    if (type && 'id' in part) {
      let block = phase === 'start' ? undefined : blocks.get(type + part.id);
      if (!block) {
        block = { type: type as 'text', text: '' };
        blocks.set(type + part.id, block);
        content.push(block);
      }
      // A reasoning signature comes with one of the last pieces.
      if ('providerMetadata' in part) block.providerMetadata = part.providerMetadata ?? block.providerMetadata;
      if ('citations' in part) Object.assign(block, { citations: part.citations });
      if ('delta' in part) block.text += part.delta;
      if (part.type === 'text-delta') on.text(part.delta);
    } else if (part.type === 'error') {
      throw Object.assign(new Error(`The stream broke: ${(part.error as Error | undefined)?.message ?? part.error}`), {
        code: 'ECONNRESET',
      });
    } else if (part.type === 'response-metadata') {
      about = { ...about, id: part.id, modelId: part.modelId };
    } else if (part.type === 'finish') {
      result = { content, finishReason: part.finishReason, usage: part.usage, warnings: [], response: about };
    } else if (!PASSING.test(part.type)) {
      content.push(part as LanguageModelV4Content);
    }
  }
  // Some providers make up a finish, and complete a half-written tool call, when a connection merely closes.
  if (result && (result.finishReason.unified !== 'other' || result.finishReason.raw)) return result;
  throw Object.assign(new Error('The stream ended before the reply did.'), { code: 'ECONNRESET' });
}
