import { isDeepStrictEqual } from 'node:util';
import { parseArguments } from '../../core/arguments.js';
import { policyOf } from '../../core/decisions/policy.js';
import type { Agent } from '../../core/definitions/agent.js';
import { isMcpServer, type McpOptions } from '../../core/definitions/mcp-tools.js';
import type { Schema } from '../../core/definitions/schema.js';
import type { AnyTool } from '../../core/definitions/tool.js';
import { effectOf } from '../../core/definitions/tool-rules.js';
import type { RecordedCall, RecordedTool } from '../../core/schemas/cases.js';
import type { Played } from '../../core/schemas/fields.js';
import type { Operation } from '../../core/state/run.js';
import { couldHold, MASKED } from '../../core/text/masks.js';
import { offeredName, prefixOf } from '../channels/mcp/names.js';
import type { Scene } from '../channels/scene.js';
import { timely } from '../channels/timely.js';
import { Notebook } from '../evidence/notebook.js';
import type { Action } from '../gate/action.js';
import { amongRecorded } from './generated.js';
import { keyOf, type Playback, playbackOf, SIMULATED } from './playback.js';

const NOT_RECORDED = '[not recorded] The recording has no answer to this call.';

const indexes = new WeakMap<Playback, Map<string, Playback['calls']>>();

/**
 * The action that answers a call of a played run from its recording. It holds nothing of the tool that could reach a
 * vendor: no credential, hook or `run`. Without one, the call takes the usual way: to a refusal, or out if that is allowed.
 */
export async function playedCall(
  scene: Scene,
  tool: AnyTool | undefined,
  call: { name: string; text: string; step: string },
  action: Action,
  known: Operation | undefined,
): Promise<Action | undefined> {
  const { state, content, info, agent, trail } = scene;
  if (tool?.channel?.kind === 'own words' || (known && !known.played)) return undefined;
  const playback = await playbackOf(content, state);
  const digest = await trail.tenantKeys.digester(info.tenant);
  const answer = (played: Played, json: string, { result, error, records = [] }: Partial<RecordedCall>): Action => ({
    ...action,
    facts: { ...action.facts, played },
    input: known?.input ?? json,
    externalPrincipal: null,
    credentialKey: undefined,
    idempotent: true,
    async send() {
      const { recording, drafts } = new Notebook(digest, () => null);
      for (const { artifact, retrieval, check } of records) {
        if (artifact) recording.artifact(artifact);
        if (retrieval) recording.retrieval(retrieval);
        if (check) recording.check(check);
      }
      return error === undefined
        ? { ending: 'succeeded', json: JSON.stringify(result ?? null), drafts }
        : { ending: 'rejected', category: 'tool_error', message: error, drafts };
    },
  });

  const asked = tool && (await timely(argumentsOf(tool, call.text, playback)).catch(() => undefined));
  const edited =
    asked &&
    playback.calls.find(
      (one) =>
        one.asked !== undefined &&
        keyOf({ name: one.name, args: one.asked }) === keyOf({ name: call.name, args: JSON.parse(asked.json) }),
    );
  const valid = edited ? { args: asked?.args, json: JSON.stringify(edited.args) } : asked;
  const key = valid && keyOf({ name: call.name, args: JSON.parse(valid.json) });
  // The built-in loop's recorded reply asks for the recorded call. A workflow of one's own may since ask for another.
  const fixed = indexOf(playback)
    .get(call.step)
    ?.find((one) => (state.start.data.workflow ? keyOf(one) === key : one.name === call.name));
  if (fixed)
    return { ...answer(fixed.replaced ? 'replaced' : 'recorded', JSON.stringify(fixed.args), fixed), watched: false };
  if (!tool || !valid || !key || agent.agents?.some(({ name }) => name === tool.name)) return undefined;
  const policy = await timely(policyOf(tool, valid.args, info)).catch(() => undefined);
  if (!policy || 'denial' in policy || tool.credential?.agents?.includes(agent.name) === false) return undefined;

  const isRead = effectOf(tool) === 'read';
  const matches = indexOf(playback).get(key) ?? maskedAlike(playback, call.name, JSON.parse(valid.json));
  const match =
    matches[await timesGiven(scene, key, call.name, known, matches.length)] ?? (isRead ? matches.at(-1) : undefined);
  if (match) return answer('recorded', valid.json, match);
  // A workflow's question to a person is a read that sends nothing.
  const isQuestion = tool.name === '(approval)';
  if (isQuestion ? state.start.data.playback?.live === 'all' : maySend(scene, tool)) return undefined;
  if (isRead && !isQuestion) return answer('not_recorded', valid.json, { error: NOT_RECORDED });
  return answer('simulated', valid.json, { result: isQuestion || SIMULATED });
}

/** A case holds a mask where the run that it came from had the value. */
function maskedAlike({ calls }: Playback, name: string, args: object): Playback['calls'] {
  const fields = Object.keys(args).length;
  return calls.filter(
    (one) =>
      one.name === name &&
      Object.keys(one.args ?? {}).length === fields &&
      keyOf(one).includes(MASKED) &&
      couldHold(args, one.args),
  );
}

/** A mask need not fit the schema of the value that it hides. All else must. */
async function argumentsOf(
  tool: AnyTool,
  text: string,
  { calls }: Playback,
): Promise<{ args: unknown; json: string } | undefined> {
  const parsed = await parseArguments(tool, text);
  const recorded = calls.flatMap(({ name, args, asked }) => (name === tool.name ? [asked ?? args] : []));
  if (!('problem' in parsed))
    return { args: parsed.args, json: JSON.stringify(await amongRecorded(tool, parsed, recorded)) };
  if (!text.includes(MASKED)) return undefined;
  const given = JSON.parse(text);
  const { issues = [] } = await tool.input['~standard'].validate(given);
  const isMasked = ({ path = [] }: (typeof issues)[number]): boolean =>
    String(path.reduce((value, part) => value?.[typeof part === 'object' ? part.key : part], given)).includes(MASKED);
  if (!issues.every(isMasked)) return undefined;
  // The schema has filled in no default, and the recorded call has those.
  const args = recorded.find((one) => isDeepStrictEqual({ ...(one as object), ...given }, one)) ?? given;
  return { args, json: JSON.stringify(args) };
}

export function maySend({ state, agent }: Scene, tool: AnyTool): boolean {
  const live = state.start.data.playback?.live;
  const staysInside =
    tool.channel?.kind === 'own words' || (agent.agents?.some(({ name }) => name === tool.name) ?? false);
  return staysInside || live === 'all' || (live === 'reads' && effectOf(tool) === 'read');
}

/** A write that a fork really sends is approved by a person, also if the tool's rule would let it pass. */
export function askingFirst(tool: AnyTool): AnyTool {
  if (effectOf(tool) === 'read') return tool;
  const { approval } = tool;
  if (typeof approval !== 'function') return approval === 'none' ? { ...tool, approval: 'call' } : tool;
  return {
    ...tool,
    approval: async (args, run) => {
      const ruling = await approval(args, run);
      return ruling === 'none' ? 'call' : ruling;
    },
  };
}

/** They stand for its servers' tools, so that no server need be asked. What today's config says of each applies. */
export function offlineTools(agent: Agent, recorded: RecordedTool[]): AnyTool[] {
  const servers = (agent.tools ?? []).filter(isMcpServer).map(({ mcp }) => mcp);
  return recorded.flatMap(({ name, description, inputSchema, effect }) => {
    const own = (one: McpOptions, names: string[]): string | undefined =>
      names.find((theirs) => offeredName(one, theirs) === name);
    const server = servers.find((one) => name.startsWith(prefixOf(one)) && (!one.only || own(one, one.only)));
    if (!server) return [];
    const { effect: today = effect, approval } = server.tools?.[own(server, Object.keys(server.tools)) ?? ''] ?? {};
    return [
      {
        name,
        description,
        effect: today,
        approval,
        input: anything(inputSchema),
        run: () => Promise.reject(new Error('It is only recorded.')),
      },
    ];
  });
}

function anything(jsonSchema: Record<string, unknown>): Schema {
  return { '~standard': { validate: (value) => ({ value }), jsonSchema: { input: () => jsonSchema } } };
}

/** By step, and by tool and arguments. */
function indexOf(playback: Playback): Map<string, Playback['calls']> {
  const { calls } = playback;
  const index =
    indexes.get(playback) ?? new Map([...Map.groupBy(calls, keyOf), ...Map.groupBy(calls, ({ step = '' }) => step)]);
  indexes.set(playback, index);
  return index;
}

/** A call that was made several times gets its answers in their order. */
async function timesGiven(
  { state, content }: Scene,
  key: string,
  name: string,
  known: Operation | undefined,
  matches: number,
): Promise<number> {
  if (matches === 0) return 0;
  const earlier = [...state.operations.values()].filter(
    (one) => one.name === name && one.played && one.seq < (known?.seq ?? Number.POSITIVE_INFINITY),
  );
  const inputs = await content.readAll(
    state.id,
    earlier.map(({ input }) => input),
  );
  return inputs.filter((json) => keyOf({ name, args: JSON.parse(json) }) === key).length;
}
