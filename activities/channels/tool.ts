import { type Arguments, asRecorded, isAsGiven, parseArguments } from '../../core/arguments.js';
import type { Refusal } from '../../core/decisions/admission.js';
import { priceOf } from '../../core/decisions/cost.js';
import { retryPolicy } from '../../core/decisions/outcome.js';
import { policyOf } from '../../core/decisions/policy.js';
import { ownTools } from '../../core/definitions/agent.js';
import { type AnyTool, principalOf } from '../../core/definitions/tool.js';
import { effectOf } from '../../core/definitions/tool-rules.js';
import { toMs } from '../../core/duration.js';
import { messageOf } from '../../core/errors.js';
import { cut } from '../../core/json.js';
import { limits } from '../../core/limits.js';
import type { Operation } from '../../core/state/run.js';
import { markedIn, marksAny } from '../../core/text/marks.js';
import { lostContent } from '../../trail/acts/gaps.js';
import { digestOfValue, type TenantDigest } from '../../trail/keys/tenant-keys.js';
import { toolVersion, versionOf } from '../../trail/versions.js';
import type { Action, Intent, Storable } from '../gate/action.js';
import { scrubText } from '../gate/scrub.js';
import { askingFirst, maySend, playedCall } from '../playback/calls.js';
import { warningOfRepeat } from '../playback/repeats.js';
import { sameWrite } from './same-write.js';
import type { Scene } from './scene.js';
import { sendingOf } from './sending.js';
import { timely } from './timely.js';

export interface ToolCall {
  name: string;
  /** The arguments as the model wrote them, which need not be JSON. */
  text: string;
  follows?: string;
}

const DEFAULT_TIMEOUT = '60s';
const MAX_REQUESTS = 2;
// A name that a model made up is content, so it stays out of the journal.
const UNKNOWN_TOOL = '(unknown)';

export function findOwnTool({ agent }: Pick<Scene, 'agent'>, name: string): AnyTool | undefined {
  return ownTools(agent).find((tool) => tool.name === name);
}

export function toolIntent(scene: Scene, call: ToolCall, given?: AnyTool): Intent {
  const { toolbox, agent, info, state } = scene;
  return {
    key: JSON.stringify([call.name, call.text]),
    prepare: async (known, step) =>
      prepareTool(scene, given ?? (await toolbox.find(agent, call.name, info, state)), call, known, step),
  };
}

export function refuse(action: Action, reason: Refusal['reason'], message: string): Action {
  return { ...action, refusal: { reason, message: cut(scrubText(message), limits.errorChars) } };
}

async function prepareTool(
  scene: Scene,
  tool: AnyTool | undefined,
  call: ToolCall,
  known: Operation | undefined,
  step: string,
): Promise<Action> {
  const credential = tool?.credential;
  const action: Action = {
    facts: {
      kind: 'tool',
      name: tool?.name ?? known?.name ?? UNKNOWN_TOOL,
      effect: tool ? effectOf(tool) : (known?.effect ?? 'read'),
      follows: call.follows,
    },
    input: known?.input ?? JSON.stringify(call.text),
    versions: { ...scene.versions, tool: tool && toolVersion(tool) },
    externalPrincipal: tool ? principalOf(tool) : null,
    // A secret that is made for each run may be the tenant's own, whose failures concern nobody else.
    credentialKey:
      credential && (typeof credential.secret === 'function' || 'command' in credential.secret)
        ? `${credential.externalPrincipal}\n${scene.info.tenant}`
        : undefined,
    idempotent: tool?.idempotent ?? false,
    retry: retryPolicy(tool?.retry),
    timeoutMs: toMs(tool?.timeout ?? DEFAULT_TIMEOUT),
    reserve: { tokens: 0, nanoUsd: 0 },
    breakers: scene.agent.breakers,
    watched: !tool?.polling,
  };
  action.marked = markedIn(tool?.input, call.text);
  if (marksAny(tool?.output)) action.markedIn = (json) => markedIn(tool?.output, json);
  const { playback } = scene.state.start.data;
  const played = playback && (await playedCall(scene, tool, { ...call, step }, action, known));
  if (played) return played;
  if (!tool) {
    const { toolbox, agent, info, state } = scene;
    const names =
      [...(await toolbox.offered(agent, info, state, false)), ...(agent.agents ?? [])]
        .map(({ name }) => name)
        .join(', ') || 'none';
    return refuse(
      action,
      'unknown_tool',
      `There is no tool named ${JSON.stringify(call.name)}. The tools are: ${names}.`,
    );
  }

  const checked = await argumentsOf(scene, tool, call.text, known);
  if ('problem' in checked)
    return refuse(action, 'schema', `The arguments for ${tool.name} are not valid. ${checked.problem}`);
  action.input = checked.input;
  // The schema may have filled in a default, or changed a value.
  if (checked.json !== call.text) {
    action.marked.push(...markedIn(tool.input, checked.json));
    if (tool.undo && !isAsGiven(checked)) action.given = JSON.stringify(checked.given);
  }
  if (credential?.agents?.includes(scene.agent.name) === false)
    return refuse(action, 'policy', `The credential ${credential.name} is not for agent ${scene.agent.name}.`);
  const digest = await scene.trail.tenantKeys.digester(scene.info.tenant);
  if (action.facts.effect === 'irreversible') action.lost = await lostContent(scene.content, scene.state);
  try {
    Object.assign(action, sendingOf(scene, tool, checked.args, action, known, digest));
  } catch (error) {
    return refuse(action, 'schema', `The arguments for ${tool.name} are not valid. ${messageOf(error)}`);
  }
  const ruled = await withRules(scene, playback ? askingFirst(tool) : tool, action, checked, digest);
  if (!playback || ruled.refusal) return ruled;
  // A rule or schema can answer otherwise the second time, and that must not let a call out.
  if (!maySend(scene, tool)) return refuse(ruled, 'policy', 'This run sends no such call.');
  return warningOfRepeat(scene, tool, ruled, checked);
}

async function withRules(
  scene: Scene,
  tool: AnyTool,
  action: Action,
  checked: Arguments,
  digest: TenantDigest,
): Promise<Action> {
  const { info } = scene;
  const { args, json } = checked;
  const isWrite = effectOf(tool) !== 'read';
  try {
    const policy = await timely(policyOf(tool, args, info));
    if ('denial' in policy) return refuse(action, 'policy', `The call was denied by policy: ${policy.denial}`);
    const ruled: Action = Object.assign({}, action, policy, {
      rule: policy.requirement && versionOf(policy.requirement.rule),
      reserve: action.facts.kind === 'model' ? action.reserve : { tokens: 0, nanoUsd: priceOf(tool, args, info) },
    });
    if (!isWrite && !policy.requirement) return ruled;

    const argsDigest = digestOfValue(digest, 'arguments', JSON.parse(json));
    if (!isWrite) return { ...ruled, argsDigest };
    return Object.assign(ruled, { argsDigest }, sameWrite(scene, tool, checked, argsDigest, digest));
  } catch (error) {
    return refuse(action, 'policy', `The call was denied, because a rule of ${tool.name} failed: ${messageOf(error)}`);
  }
}

/**
 * The validated arguments. Once they were shown to an approver or sent, those on record are the only ones
 * that may be used, even if the schema would now fill in another default.
 */
async function argumentsOf(
  scene: Scene,
  tool: AnyTool,
  proposed: string,
  known: Operation | undefined,
): Promise<(Arguments & { input: Storable }) | { problem: string }> {
  const { state, content } = scene;
  const text = known?.edit ? await content.readJson(state.id, known.edit) : proposed;
  const parsed = await timely(parseArguments(tool, text)).catch((error: unknown) => ({ problem: messageOf(error) }));
  if ('problem' in parsed) return parsed;
  const fresh = { ...parsed, input: parsed.json };
  if (!known) return fresh;
  const json = await content.readJson(state.id, known.input);
  if (parsed.json === json) return { ...parsed, input: known.input };
  const version = known.calls[0]?.prepared.versions.tool ?? known.approval?.request.data.toolVersion;
  const recorded = version === toolVersion(tool) && asRecorded(parsed, json);
  if (recorded) return { ...recorded, input: known.input };
  if (known.calls.length > 0) return { problem: 'The schema no longer gives the arguments that were sent.' };
  // The approver is asked again, which must not go on for ever.
  const asked = [...state.approvals.values()].filter(
    ({ operationId, request }) => operationId === known.operationId && request.data.toolVersion === toolVersion(tool),
  );
  if (asked.length < MAX_REQUESTS) return fresh;
  return {
    problem: "The tool's schema makes another object of them each time. It must generate values outside such objects.",
  };
}
