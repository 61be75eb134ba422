import type { LanguageModelV4, LanguageModelV4CallOptions, LanguageModelV4Prompt } from '@ai-sdk/provider';
import { type Placement, requestIdOf, singleRequest } from '../../../core/decisions/classify.js';
import { type Bound, costAtMost, costOf, type Tariff } from '../../../core/decisions/cost.js';
import type { LanguageModel } from '../../../core/definitions/agent.js';
import { jsonSchemaOf, type Schema } from '../../../core/definitions/schema.js';
import { messageOf } from '../../../core/errors.js';
import { isTooDeep } from '../../../core/json.js';
import { limits } from '../../../core/limits.js';
import { depict } from '../../../core/picture.js';
import { outputTextOf, type StoredReply, textOf, toolCallsOf } from '../../../core/reply.js';
import type { Message } from '../../../core/schemas/messages.js';
import type { CallContext, CallResult } from '../../gate/action.js';
import { failure } from '../function.js';
import { ReplyTooLarge, storedReply, usageOf } from './reply.js';
import { generateStreaming } from './stream.js';

/** All of a model call but its messages. It is stored once, and again only when it changes. */
export type Setup = Omit<LanguageModelV4CallOptions, 'prompt'> & { instructions: string };

export interface ModelCall {
  model: LanguageModel;
  setup: Setup;
  headers: Record<string, string> | undefined;
  messages: readonly Message[];
  hasFiles: boolean;
  output: Schema | undefined;
  bound: Bound;
  tariff: Tariff;
}

const NEVER_SENT = /^AI_(LoadAPIKey|LoadSetting|InvalidPrompt|InvalidArgument|UnsupportedFunctionality)Error$/;
/** The AI SDK calls most of these `other`. */
const BROKEN_OFF = /^(error|network_error|abort(ed)?|cancell?ed|interrupted|insufficient_system_resource)$/i;
const OVERFLOW = /context (length|window)|prompt is too long|too many tokens|maximum number of tokens/i;
const OVERFLOW_FIX =
  "The transcript has outgrown the model's context window. Give the agent a `trim` hook, or have its tools return less.";

/** Calls the provider directly, below the AI SDK's own retries, so that every attempt is one of ours. */
export async function generate(
  call: ModelCall,
  context: CallContext,
  onText?: (text: string) => void,
): Promise<CallResult> {
  const { model, headers, bound, tariff } = call;
  const { instructions, ...settings } = call.setup;
  const onHeaders = (received: unknown): void => context.setVendorRequestId(requestIdOf(received));
  try {
    const system: Message[] = instructions ? [{ role: 'system', content: instructions }] : [];
    const messages = system.concat(call.messages);
    const prompt = (
      call.hasFiles ? messages.map((message) => withFiles(message, model)) : messages
    ) as LanguageModelV4Prompt;
    const options = { ...settings, prompt, headers, abortSignal: context.signal };
    const provider = model as LanguageModelV4;
    const result = await (onText
      ? generateStreaming(provider, options, { headers: onHeaders, text: onText })
      : provider.doGenerate(options));
    onHeaders(result.response?.headers);
    const usage = usageOf(result.usage);
    // A provider that reports no usage has not worked for nothing.
    const bill = usage.inputTokens + usage.outputTokens > 0 ? costOf(usage, tariff) : costAtMost(bound, tariff);
    return { ...(await examine(storedReply(result), result.finishReason.raw, call.output)), usage, ...bill };
  } catch (error) {
    const placed = place(error);
    const result = failure(error, placed, context.signal);
    if (placed.ending === 'not-executed') return result;
    // An error status comes with no output. Without one, all of it may have been generated.
    const bill = costAtMost(placed.status ? { ...bound, outputTokens: 0 } : bound, tariff);
    return {
      ...result,
      ...bill,
      ...(placed.category === 'context_overflow' && { message: `${messageOf(error)} ${OVERFLOW_FIX}` }),
    };
  }
}

function place(error: unknown): Placement {
  if (error instanceof ReplyTooLarge) return { ending: 'rejected', category: 'output_limit' };
  const { name = '', responseBody = '' } = Object(error) as { name?: string; responseBody?: string };
  if (NEVER_SENT.test(name)) return { ending: 'not-executed', category: 'invalid_request', final: true };
  const placement = singleRequest(error);
  // OpenAI's 429 for an account without credit, which no wait will mend.
  if (String(responseBody).includes('insufficient_quota')) return { ...placement, ending: 'rejected' };
  const overflow = placement.category === 'invalid_request' && OVERFLOW.test(messageOf(error));
  return overflow ? { ...placement, category: 'context_overflow' } : placement;
}

/** Half an answer must not pass for a whole one. */
async function examine(
  reply: StoredReply,
  rawReason: string | undefined,
  output: Schema | undefined,
): Promise<CallResult> {
  const json = JSON.stringify(reply);
  if (Buffer.byteLength(json) > limits.replyBytes)
    return { ending: 'rejected', category: 'output_limit', message: new ReplyTooLarge().message };
  const calls = toolCallsOf(reply).length;
  if (calls > limits.toolCallsPerReply) {
    const message = `The model asked for ${calls} tool calls at once. The limit is ${limits.toolCallsPerReply}.`;
    return { ending: 'rejected', category: 'output_limit', message };
  }
  if (rawReason === 'model_context_window_exceeded')
    return { ending: 'rejected', category: 'context_overflow', message: OVERFLOW_FIX };
  if (rawReason === 'pause_turn') {
    const message =
      "The provider paused amid tools of its own, which pass no gate. Take them out of the agent's settings.";
    return { ending: 'rejected', category: 'invalid_request', message };
  }
  // A tool call that was cut off can still parse, without the arguments that would have narrowed it.
  if (reply.finishReason === 'length') {
    const message = "The answer was cut off at the model's output limit. Raise the agent's settings.maxOutputTokens.";
    return { ending: 'rejected', category: 'output_limit', message };
  }
  if (reply.finishReason === 'content-filter') {
    const message = `The model refused, or the provider's content filter stopped it. ${textOf(reply)}`.trim();
    return { ending: 'rejected', category: 'content_filter', message };
  }
  if ([reply.finishReason, rawReason].some((reason) => BROKEN_OFF.test(reason ?? ''))) {
    return { ending: 'perhaps-executed', category: 'server_error', message: 'The provider broke off its answer.' };
  }
  if (calls > 0 || !output) return { ending: 'succeeded', json };

  const answer = await parseAnswer(outputTextOf(reply), output);
  if ('value' in answer) return { ending: 'succeeded', json: JSON.stringify({ ...reply, output: answer.picture }) };
  const flaw = `The answer must be JSON alone that fits this schema: ${JSON.stringify(jsonSchemaOf(output))}\nIt does not: ${answer.problem}`;
  return { ending: 'succeeded', json, flaw };
}

async function parseAnswer(text: string, output: Schema): ReturnType<typeof depict> {
  try {
    const value: unknown = JSON.parse(text);
    if (isTooDeep(value)) return { problem: `It nests deeper than ${limits.jsonDepth} levels.` };
    return await depict(output, value);
  } catch (error) {
    return { problem: messageOf(error) };
  }
}

/** The trail holds a file as text. Each specification wants it in a form of its own. */
function withFiles(message: Message, { specificationVersion }: LanguageModel): unknown {
  if (message.role === 'system' || !message.content.some((part) => 'data' in part)) return message;
  const content = message.content.map((part) => {
    if (!('data' in part)) return part;
    const url = /^\w+:\/\//.test(part.data) ? new URL(part.data) : undefined;
    if (specificationVersion === 'v3') return { ...part, data: url ?? part.data };
    return { ...part, data: url ? { type: 'url', url } : { type: 'data', data: part.data } };
  });
  return { ...message, content };
}
