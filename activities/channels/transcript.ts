import { LRUCache } from 'lru-cache';
import { cut } from '../../core/json.js';
import { limits } from '../../core/limits.js';
import { type ModelRequest, RUN_INPUT } from '../../core/protocol.js';
import type { ContentRef } from '../../core/schemas/events.js';
import { type Message, type Part, type RunInput, toMessages, userMessage } from '../../core/schemas/messages.js';
import type { Operation } from '../../core/state/run.js';
import { assistantMessages, type StoredReply, type ToolCallPart, toolCallsOf } from './reply.js';
import type { Scene } from './scene.js';

type Source = Pick<Scene, 'state' | 'content'>;

/** The messages up to and including the reply of one model operation. */
interface Transcript {
  operationId: string;
  messages: Message[];
  bytes: number;
}

const CACHE_BYTES = 128 * 1024 * 1024;

/** Each model call stores only its new messages. This puts them together, and keeps each run's latest. */
export class Transcripts {
  private readonly latest = new LRUCache<string, Transcript>({
    maxSize: CACHE_BYTES,
    sizeCalculation: ({ bytes }) => Math.min(bytes + 1000, CACHE_BYTES / 2),
  });

  async through({ state, content }: Source, operationId: string | undefined): Promise<Message[]> {
    if (operationId === undefined) return [];
    const cached = this.latest.get(state.id);
    const missing: Operation[] = [];
    let id: string | undefined = operationId;
    while (id !== undefined && id !== cached?.operationId) {
      const operation = state.operations.get(id) as Operation;
      missing.push(operation);
      id = operation.follows;
    }
    const base = id === undefined ? undefined : cached;
    const refs = missing.reverse().flatMap(({ input, result }) => [input, result as ContentRef]);
    const added = (await content.readAll(state.id, refs)).flatMap((json, index): Message[] =>
      index % 2 === 0 ? JSON.parse(json) : assistantMessages(JSON.parse(json)),
    );
    const messages = (base?.messages ?? []).concat(added);
    const bytes = refs.reduce((sum, ref) => sum + ref.bytes, base?.bytes ?? 0);
    this.latest.set(state.id, { operationId, messages, bytes });
    return messages;
  }
}

/** What a model call adds to the transcript that it continues. */
export async function newMessages(source: Source, { follows, add }: ModelRequest): Promise<Message[]> {
  const { state, content } = source;
  const previous = follows === undefined ? undefined : state.operations.get(follows);
  if (previous?.error) return [userMessage(await content.read<string>(state.id, previous.error))];

  const calls = previous ? toolCallsOf(await content.read<StoredReply>(state.id, previous.result as ContentRef)) : [];
  const results: Part[] = [];
  const messages: Message[] = [];
  for (const id of add) {
    const operation = state.operations.get(id);
    if (operation) {
      const { toolCallId, toolName } = calls[results.length] as ToolCallPart;
      results.push({ type: 'tool-result', toolCallId, toolName, output: await outputOf(source, operation) });
    } else if (id === RUN_INPUT) {
      messages.push(...toMessages(await content.read<RunInput>(state.id, state.start.content.input)));
    } else {
      const { text } = state.messages.findLast((message) => message.id === id) as { text: ContentRef };
      messages.push(userMessage(await content.read<string>(state.id, text)));
    }
  }
  return results.length > 0 ? [{ role: 'tool', content: results }, ...messages] : messages;
}

/** A tool operation's outcome, as the model reads it. */
async function outputOf({ state, content }: Source, operation: Operation): Promise<{ type: string; value: unknown }> {
  const text = (ref: ContentRef | undefined): Promise<string | undefined> =>
    content.readOptional<string>(state.id, ref);
  const { status, result, error, settlement, denial, approval } = operation;
  if (status !== 'succeeded') {
    const reason = await text(denial === 'denied' ? approval?.decision?.content.reason : settlement?.reason);
    const message = settlement ? 'The call had no effect, as a person has established.' : await text(error);
    return { type: 'error-text', value: reason ? `${message} Reason: ${reason}` : message };
  }
  if (error) return { type: 'text', value: `The call succeeded, so do not repeat it. ${await text(error)}` };
  if (!result) return { type: 'text', value: 'The call succeeded. Its result is not known.' };

  const json = await content.readJson(state.id, result);
  if (json.startsWith('"')) return { type: 'text', value: cut(JSON.parse(json), limits.modelResultChars) };
  if (json.length > limits.modelResultChars) return { type: 'text', value: cut(json, limits.modelResultChars) };
  return { type: 'json', value: JSON.parse(json) };
}
