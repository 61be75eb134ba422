import { LRUCache } from 'lru-cache';
import { cut, isTooDeep } from '../../../core/json.js';
import { limits } from '../../../core/limits.js';
import { type ModelRequest, RUN_INPUT } from '../../../core/protocol.js';
import { type StoredReply, type ToolCallPart, toolCallsOf } from '../../../core/reply.js';
import type { ContentRef } from '../../../core/schemas/fields.js';
import { type Message, type Part, type RunInput, toMessages, userMessage } from '../../../core/schemas/messages.js';
import type { Operation } from '../../../core/state/run.js';
import { citableIn } from '../../evidence/briefing.js';
import type { Source } from '../scene.js';
import { filesOf, tokensAtMost } from './bound.js';
import { assistantMessages } from './reply.js';

/** The messages up to and including the reply of one model operation. */
export interface Transcript {
  operationId?: string;
  messages: Message[];
  tokensAtMost: number;
  hasFiles: boolean;
}

const EMPTY: Transcript = { messages: [], tokensAtMost: 0, hasFiles: false };
const CACHE_BYTES = 128 * 1024 * 1024;

/** Each model call stores only its new messages. This puts them together, and keeps each run's latest. */
export class Transcripts {
  private readonly latest = new LRUCache<string, Transcript>({
    maxSize: CACHE_BYTES,
    sizeCalculation: (transcript) => Math.min(transcript.tokensAtMost + 1000, CACHE_BYTES / 2),
  });

  async through({ state, content }: Source, operationId: string | undefined): Promise<Transcript> {
    if (operationId === undefined) return EMPTY;
    const cached = this.latest.get(state.id);
    const missing: Operation[] = [];
    let id: string | undefined = operationId;
    while (id !== undefined && id !== cached?.operationId) {
      const operation = state.operations.get(id) as Operation;
      missing.push(operation);
      id = operation.follows;
    }
    const base = (id !== undefined && cached) || EMPTY;
    const refs = missing.reverse().flatMap(({ input, result }) => [input, result as ContentRef]);
    const stored = await content.readAll(state.id, refs);
    const added = stored.flatMap((json, index): Message[] =>
      index % 2 === 0 ? JSON.parse(json) : assistantMessages(JSON.parse(json)),
    );
    const transcript = {
      operationId,
      messages: base.messages.concat(added),
      tokensAtMost: base.tokensAtMost + tokensAtMost(stored.join(''), added),
      hasFiles: base.hasFiles || added.some((message) => filesOf(message).length > 0),
    };
    this.latest.set(state.id, transcript);
    return transcript;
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

/** What went wrong with an operation, with the words of whoever decided that. */
export async function problemOf({ state, content }: Source, operation: Operation): Promise<string | undefined> {
  const text = (ref: ContentRef | undefined): Promise<string | undefined> =>
    content.readOptional<string>(state.id, ref);
  const { status, error, settlement, denial, approval } = operation;
  if (status === 'succeeded') return text(error);
  const message = settlement ? 'The call had no effect, as a person has established.' : await text(error);
  const byApprover = !settlement && (denial === 'denied' || denial === 'withdrawn');
  const reason = await text(byApprover ? approval?.decision?.content.reason : settlement?.reason);
  return reason ? `${message} Reason: ${reason}` : message;
}

/** What the caller is told besides a result: how to cite it, and if it is not that of the call as it was asked for. */
export async function notesOn(source: Source, operation: Operation): Promise<string[]> {
  const [{ state, content }, { input, edit, reused }] = [source, operation];
  return [
    await citableIn(source, operation),
    edit && `A person changed the arguments to ${cut(await content.readJson(state.id, input), limits.errorChars)}.`,
    reused && 'This was done before, so it was not done again. What follows is the result from then.',
  ].filter((note) => note !== undefined);
}

/** A tool operation's outcome, as the model reads it. */
async function outputOf(source: Source, operation: Operation): Promise<{ type: string; value: unknown }> {
  const { state, content } = source;
  const { status, result } = operation;
  const problem = await problemOf(source, operation);
  const notes = await notesOn(source, operation);
  const noted = (type: string, text = ''): { type: string; value: unknown } => ({
    type,
    value: [...notes, text].join('\n'),
  });
  if (status !== 'succeeded') return noted('error-text', problem);
  if (problem) return noted('text', `The call succeeded, so do not repeat it. ${problem}`);
  if (!result) return noted('text', 'The call succeeded. Its result is not known.');

  const json = await content.readJson(state.id, result);
  if (json.startsWith('"')) return noted('text', cut(JSON.parse(json), limits.modelResultChars));
  if (notes.length > 0 || json.length > limits.modelResultChars)
    return noted('text', cut(json, limits.modelResultChars));
  const value: unknown = JSON.parse(json);
  // The transcript goes through recursive code, ours and the provider's.
  return isTooDeep(value) ? noted('text', json) : { type: 'json', value };
}
