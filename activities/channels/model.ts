import type { LanguageModelV3, LanguageModelV3CallOptions, LanguageModelV3Prompt } from '@ai-sdk/provider';
import { type Placement, requestIdOf, singleRequest } from '../../core/decisions/classify.js';
import { retryPolicy } from '../../core/decisions/outcome.js';
import { type Agent, type LanguageModel, languageModel } from '../../core/definitions/agent.js';
import { check, jsonSchemaOf, type Schema, validate } from '../../core/definitions/schema.js';
import { toMs } from '../../core/duration.js';
import { messageOf } from '../../core/errors.js';
import { limits } from '../../core/limits.js';
import type { ModelRequest } from '../../core/protocol.js';
import type { Message } from '../../core/schemas/messages.js';
import type { Operation } from '../../core/state/run.js';
import { modelVersion, recordedSettings } from '../../trail/versions.js';
import type { Action, CallResult, Intent, Storable } from '../gate/action.js';
import { scrubJson, scrubText } from '../gate/scrub.js';
import { failure } from './function.js';
import { type StoredReply, storedReply, textOf, toolCallsOf, usageOf } from './reply.js';
import type { Scene } from './scene.js';
import { newMessages, type Transcripts } from './transcript.js';

/** All of a model call but its messages. It is stored once, and again only when it changes. */
type Setup = Omit<LanguageModelV3CallOptions, 'prompt'> & { instructions: string };

const DEFAULT_TIMEOUT = '10m';
const DEFAULT_ATTEMPTS = 6;
const NEVER_SENT = /^AI_(LoadAPIKey|LoadSetting|InvalidPrompt|InvalidArgument|UnsupportedFunctionality)Error$/;
const OVERFLOW = /context (length|window)|prompt is too long|too many tokens|maximum.*tokens/i;

export function modelIntent(scene: Scene, transcripts: Transcripts, request: ModelRequest): Intent {
  const key = JSON.stringify({ follows: request.follows, add: request.add });
  return { key, prepare: (earlier) => prepare(scene, transcripts, request, earlier) };
}

async function prepare(
  scene: Scene,
  transcripts: Transcripts,
  request: ModelRequest,
  earlier: Operation | undefined,
): Promise<Action> {
  const { agent, state, content } = scene;
  const added = earlier ? await content.read<Message[]>(state.id, earlier.input) : await newMessages(scene, request);
  const action: Action = {
    facts: { kind: 'model', name: 'model', effect: 'read', follows: request.follows },
    input: earlier?.input ?? JSON.stringify(added),
    versions: scene.versions,
    externalPrincipal: null,
    idempotent: false,
    retry: retryPolicy({ attempts: DEFAULT_ATTEMPTS, ...agent.retry }),
    timeoutMs: toMs(agent.timeout ?? DEFAULT_TIMEOUT),
  };
  let resolved: { model: LanguageModel; setup: Setup };
  try {
    resolved = await resolve(scene);
  } catch (error) {
    const message = scrubText(`The model or instructions of agent ${agent.name} failed: ${messageOf(error)}`);
    return { ...action, refusal: { reason: 'definition', message } };
  }
  const { model, setup } = resolved;
  const messages = (await transcripts.through(scene, request.follows)).concat(added);
  return {
    ...action,
    facts: { ...action.facts, name: model.modelId },
    setup: await storable(
      scene,
      scrubJson(JSON.stringify(setup)),
      earlier ?? state.operations.get(request.follows ?? ''),
    ),
    versions: { ...scene.versions, model: scene.versions.model ?? modelVersion(agent, model) },
    externalPrincipal: agent.externalPrincipal ?? (model.provider.split('.')[0] as string),
    send: ({ signal }) => generate(agent, model, setup, messages, signal),
  };
}

async function resolve({ agent, info }: Scene): Promise<{ model: LanguageModel; setup: Setup }> {
  const model =
    typeof agent.model === 'function' ? check(languageModel, await agent.model(info), 'The model') : agent.model;
  const own = typeof agent.instructions === 'function' ? await agent.instructions(info) : agent.instructions;
  const skills = (agent.skills ?? []).map(({ name, instructions }) => `## ${name}\n\n${instructions}`);
  const tools = agent.tools?.map(({ name, description, input }) => ({
    type: 'function' as const,
    name,
    description,
    inputSchema: jsonSchemaOf(input),
  }));
  const setup: Setup = {
    ...recordedSettings(agent),
    instructions: [own, ...skills].filter(Boolean).join('\n\n'),
    tools: tools?.length ? tools : undefined,
    responseFormat: agent.output && { type: 'json', schema: jsonSchemaOf(agent.output) },
  };
  return { model, setup };
}

async function storable({ state, content }: Scene, json: string, last: Operation | undefined): Promise<Storable> {
  return last?.setup && (await content.readJson(state.id, last.setup)) === json ? last.setup : json;
}

/** Calls the provider directly, below the AI SDK's own retries, so that every attempt is one of ours. */
async function generate(
  agent: Agent,
  model: LanguageModel,
  { instructions, ...options }: Setup,
  messages: Message[],
  abortSignal: AbortSignal,
): Promise<CallResult> {
  try {
    const system: Message[] = instructions ? [{ role: 'system', content: instructions }] : [];
    const prompt = system.concat(messages).map((message) => withFiles(message, model)) as LanguageModelV3Prompt;
    const headers = agent.settings?.headers;
    const result = await (model as LanguageModelV3).doGenerate({ ...options, prompt, headers, abortSignal });
    const about = { usage: usageOf(result.usage), vendorRequestId: requestIdOf(result.response?.headers) };
    return { ...(await examine(storedReply(result), agent.output)), ...about };
  } catch (error) {
    return failure(error, place(error), abortSignal);
  }
}

function place(error: unknown): Placement {
  if (NEVER_SENT.test((error as Error | undefined)?.name ?? ''))
    return { ending: 'rejected', category: 'invalid_request' };
  const placement = singleRequest(error);
  const overflow = placement.category === 'invalid_request' && OVERFLOW.test(messageOf(error));
  return overflow ? { ...placement, category: 'context_overflow' } : placement;
}

/** Half an answer must not pass for a whole one. */
async function examine(reply: StoredReply, output: Schema | undefined): Promise<CallResult> {
  const calls = toolCallsOf(reply).length;
  if (calls > limits.toolCallsPerReply) {
    const message = `The model asked for ${calls} tool calls at once. The limit is ${limits.toolCallsPerReply}.`;
    return { ending: 'rejected', category: 'output_limit', message };
  }
  if (reply.finishReason === 'length' && calls === 0) {
    const message = "The answer was cut off at the model's output limit. Raise the agent's settings.maxOutputTokens.";
    return { ending: 'rejected', category: 'output_limit', message };
  }
  if (reply.finishReason === 'content-filter') {
    return {
      ending: 'rejected',
      category: 'content_filter',
      message: "The provider's content filter stopped the answer.",
    };
  }
  if (reply.finishReason === 'error' || reply.finishReason === 'interrupted') {
    return { ending: 'perhaps-executed', category: 'server_error', message: 'The provider broke off its answer.' };
  }
  if (calls > 0 || !output) return { ending: 'succeeded', json: JSON.stringify(reply) };

  const answer = await parseAnswer(textOf(reply), output);
  if ('value' in answer) return { ending: 'succeeded', json: JSON.stringify({ ...reply, output: answer.value }) };
  const flaw = `The answer must be JSON alone that fits this schema: ${JSON.stringify(jsonSchemaOf(output))}\nIt does not: ${answer.problem}`;
  return { ending: 'succeeded', json: JSON.stringify(reply), flaw };
}

async function parseAnswer(text: string, output: Schema): ReturnType<typeof validate> {
  try {
    return await validate(output, JSON.parse(text));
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
