import { setTimeout } from 'node:timers/promises';
import { z } from 'zod';
import { costAtMost } from '../../core/decisions/cost.js';
import { retryPolicy } from '../../core/decisions/outcome.js';
import { type Agent, type LanguageModel, languageModel, ownTools } from '../../core/definitions/agent.js';
import { check, jsonSchemaOf, type Schema } from '../../core/definitions/schema.js';
import { toMs } from '../../core/duration.js';
import { withCause } from '../../core/errors.js';
import type { ModelRequest, Request } from '../../core/protocol.js';
import { outputTextOf, type StoredReply, toolCallsOf } from '../../core/reply.js';
import { type Message, runInput, toMessages } from '../../core/schemas/messages.js';
import type { Operation, RunState } from '../../core/state/run.js';
import { type Marked, markedIn, marksAny } from '../../core/text/marks.js';
import { asOutage, Outage } from '../../trail/store/outage.js';
import { modelVersion, recordedSettings } from '../../trail/versions.js';
import { briefingOn } from '../evidence/briefing.js';
import type { Action, Intent } from '../gate/action.js';
import { scrubJson } from '../gate/scrub.js';
import { playedReply } from '../playback/replies.js';
import { asTool } from './agent.js';
import { Unlisted } from './mcp/unlisted.js';
import { filesOf, outputTokensAtMost, setupTokensAtMost, tokensAtMost } from './model/bound.js';
import { generate, type ModelCall, type Setup } from './model/generate.js';
import { providerOf, tariffOf } from './model/prices.js';
import { newMessages, type Transcript, type Transcripts } from './model/transcript.js';
import { trim } from './model/trim.js';
import type { Scene, Source } from './scene.js';
import { timely } from './timely.js';
import { refuse } from './tool.js';

/** A turn of the built-in loop, or one question from a user's workflow. */
export type Asked = ModelRequest | (Request & { kind: 'model'; follows?: undefined });

const DEFAULT_TIMEOUT = '10m';
const DEFAULT_ATTEMPTS = 10;
const HOOK_RETRIES_MS = [250, 1000, 4000];
// A budget needs a finite cap. Every current model accepts this one.
const DEFAULT_OUTPUT_TOKENS = 8192;

export function modelIntent(scene: Scene, transcripts: Transcripts, asked: Asked): Intent {
  const key = JSON.stringify('kind' in asked ? asked : { follows: asked.follows, add: asked.add });
  const { state, content } = scene;
  return {
    key,
    async prepare(known, step) {
      const action = await prepare(scene, transcripts, asked, known);
      return (
        (state.start.data.playback && !action.refusal && (await playedReply(content, state, action, step))) || action
      );
    },
  };
}

async function prepare(
  scene: Scene,
  transcripts: Transcripts,
  asked: Asked,
  known: Operation | undefined,
): Promise<Action> {
  const { agent, state, content } = scene;
  const action: Action = {
    facts: { kind: 'model', name: 'model', effect: 'read', follows: asked.follows },
    input: known?.input ?? '[]',
    versions: scene.versions,
    externalPrincipal: null,
    idempotent: false,
    retry: retryPolicy({ attempts: DEFAULT_ATTEMPTS, ...agent.retry }),
    timeoutMs: toMs(agent.timeout ?? DEFAULT_TIMEOUT),
    reserve: { tokens: 0, nanoUsd: 0 },
    breakers: agent.breakers,
    watched: false,
  };
  const direct = 'kind' in asked ? runInput.safeParse(asked.input) : undefined;
  if (direct?.error)
    return refuse(action, 'schema', 'The input of a model call must be text, or a list of AI SDK messages.');
  const before = await transcripts.through(scene, asked.follows);
  const added = known
    ? await content.read<Message[]>(state.id, known.input)
    : direct
      ? toMessages(direct.data)
      : await newMessages(scene, asked as ModelRequest);
  const addedJson = JSON.stringify(added);
  action.input = known?.input ?? addedJson;

  const previous = state.operations.get(asked.follows ?? '');
  const lastSetup = (known ?? previous)?.setup;
  const lastJson = lastSetup && (await content.readJson(state.id, lastSetup));
  try {
    const { model, setup, output } = await patiently(() => resolveModel(scene, asked));
    const { messages, json: trimmed } = await patiently(() => trim(agent, scene.info, before.messages.concat(added)));
    const json = scrubJson(JSON.stringify(setup));
    const measured = json === lastJson && previous?.setup === lastSetup && !agent.trim ? previous : undefined;
    const inputTokens = trimmed
      ? setupTokensAtMost(json, setup) + tokensAtMost(JSON.stringify(messages), messages)
      : tokensBefore(before, measured, setupTokensAtMost(json, setup)) + tokensAtMost(addedJson, added);
    const call: ModelCall = {
      ...{ model, setup, messages, output },
      headers: agent.settings?.headers,
      hasFiles: Boolean(trimmed) || before.hasFiles || added.some((message) => filesOf(message).length > 0),
      bound: { inputTokens, outputTokens: outputTokensAtMost(setup) },
      tariff: tariffOf(scene.catalog.config, model),
    };
    return { ...action, ...sending(scene, action, call), setup: json === lastJson ? lastSetup : json, trimmed };
  } catch (error) {
    // Tasks come from the store, and tools from MCP servers. An outage of either is no fault of the agent's.
    if (asOutage(scene.trail.database, error) instanceof Outage || isServerOutage(error, state)) throw error;
    return refuse(
      action,
      'definition',
      `The model, instructions, tools or trim of agent ${agent.name} failed: ${withCause(error)}`,
    );
  }
}

/** A server that has never answered this run may be set up wrongly, and the run has nothing to lose yet. */
function isServerOutage(error: unknown, { listed }: RunState): boolean {
  return error instanceof Unlisted && listed.has(error.server);
}

/** These hooks often fetch something, and their failure fails the run. So a passing one gets another chance. */
async function patiently<T>(hook: () => Promise<T>): Promise<T> {
  for (const delayMs of HOOK_RETRIES_MS) {
    try {
      return await timely(hook());
    } catch (error) {
      // A commit that failed has left its events in the state at hand, so the whole activity must begin anew.
      if (error instanceof Outage) throw error;
      await setTimeout(delayMs);
    }
  }
  return timely(hook());
}

/** The provider's count of the last call is far tighter than a count of bytes, where it covers the same prompt. */
function tokensBefore(before: Transcript, measured: Operation | undefined, setupTokens: number): number {
  const usage = measured?.calls.at(-1)?.finished?.usage;
  if (!usage?.inputTokens) return setupTokens + before.tokensAtMost;
  return usage.inputTokens + usage.outputTokens + (measured?.result?.bytes ?? 0);
}

function sending({ agent, state, run, trail, versions }: Scene, { facts }: Action, call: ModelCall): Partial<Action> {
  const { model } = call;
  const externalPrincipal = agent.externalPrincipal ?? providerOf(model);
  // A model that is chosen for each run may come with the tenant's own key, whose failures concern nobody else.
  const isPerTenant = typeof agent.model === 'function' && !agent.externalPrincipal;
  return {
    facts: { ...facts, name: model.modelId },
    versions: { ...versions, model: versions.model ?? modelVersion(agent, model) },
    externalPrincipal,
    credentialKey: isPerTenant ? `${externalPrincipal}\n${state.start.tenant}` : undefined,
    reserve: costAtMost(call.bound, call.tariff).cost,
    markedIn: [agent.output, ...ownTools(agent).map(({ input }) => input)].some(marksAny)
      ? (json) => markedInReply(agent, JSON.parse(json))
      : undefined,
    async send(context) {
      if (!state.start.data.stream) return generate(call, context);
      const result = await generate(call, context, (text) => trail.texts.add(run, context.callId, text));
      trail.texts.end(context.callId);
      return result;
    },
  };
}

/** A reply shows a call's arguments before that call is on record. */
function markedInReply(agent: Agent, reply: StoredReply): Marked[] {
  const inCalls = toolCallsOf(reply).flatMap(({ toolName, input }) =>
    markedIn(ownTools(agent).find(({ name }) => name === toolName)?.input, input),
  );
  return [...inCalls, ...markedIn(agent.output, outputTextOf(reply))];
}

export async function resolveModel(
  scene: Source & Pick<Scene, 'agent' | 'info'> & { toolbox: Pick<Scene['toolbox'], 'offered'> },
  asked: Asked,
): Promise<{ model: LanguageModel; setup: Setup; output?: Schema }> {
  const { agent, info, state, toolbox } = scene;
  const direct = 'kind' in asked ? asked : undefined;
  const model =
    typeof agent.model === 'object' ? agent.model : check(languageModel, await agent.model?.(info), 'The model');
  const own =
    direct?.instructions ??
    (typeof agent.instructions === 'function' ? await agent.instructions(info) : agent.instructions);
  const skills = (agent.skills ?? []).map(({ name, instructions }) => `## ${name}\n\n${instructions}`);
  const offered = direct ? [] : [...(await toolbox.offered(agent, info, state)), ...(agent.agents ?? []).map(asTool)];
  const tools = offered.map(({ name, description, input }) => ({
    type: 'function' as const,
    name,
    description,
    inputSchema: jsonSchemaOf(input),
  }));
  const output = direct ? direct.schema && z.fromJSONSchema(direct.schema) : agent.output;
  const setup: Setup = {
    ...recordedSettings(agent),
    maxOutputTokens: agent.settings?.maxOutputTokens ?? DEFAULT_OUTPUT_TOKENS,
    instructions: [own, ...skills, !direct && (await briefingOn(scene))].filter(Boolean).join('\n\n'),
    tools: tools.length > 0 ? tools : undefined,
    responseFormat: output && { type: 'json', schema: jsonSchemaOf(output) },
  };
  return { model, setup, output };
}
