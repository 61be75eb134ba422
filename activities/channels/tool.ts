import type { Refusal } from '../../core/decisions/admission.js';
import { retryPolicy } from '../../core/decisions/outcome.js';
import { requirementOf } from '../../core/decisions/policy.js';
import { validate } from '../../core/definitions/schema.js';
import { type AnyTool, effectOf } from '../../core/definitions/tool.js';
import { toMs } from '../../core/duration.js';
import { messageOf } from '../../core/errors.js';
import { cut, isTooDeep } from '../../core/json.js';
import { limits } from '../../core/limits.js';
import type { Operation } from '../../core/state/run.js';
import { versionOf } from '../../trail/versions.js';
import type { Action, Intent, Storable } from '../gate/action.js';
import { scrubText } from '../gate/scrub.js';
import { callFunction } from './function.js';
import type { Scene } from './scene.js';

export interface ToolCall {
  name: string;
  /** The arguments as the model wrote them, which need not be JSON. */
  text: string;
  follows?: string;
}

type Arguments = { args: unknown; input: Storable } | { problem: string };

const DEFAULT_TIMEOUT = '60s';
// A name that a model made up is content, so it stays out of the journal.
const UNKNOWN_TOOL = '(unknown)';

export function toolIntent(scene: Scene, call: ToolCall): Intent {
  return { key: JSON.stringify([call.name, call.text]), prepare: (earlier) => prepare(scene, call, earlier) };
}

export function findTool({ agent }: Pick<Scene, 'agent'>, name: string): AnyTool | undefined {
  return agent.tools?.find((tool) => tool.name === name);
}

async function prepare(scene: Scene, call: ToolCall, earlier: Operation | undefined): Promise<Action> {
  const tool = findTool(scene, call.name);
  const action: Action = {
    facts: {
      kind: 'tool',
      name: tool?.name ?? earlier?.name ?? UNKNOWN_TOOL,
      effect: tool ? effectOf(tool) : (earlier?.effect ?? 'read'),
      follows: call.follows,
    },
    input: earlier?.input ?? JSON.stringify(call.text),
    versions: { ...scene.versions, tool: tool && scene.tools[tool.name] },
    externalPrincipal: tool?.externalPrincipal ?? null,
    idempotent: tool?.idempotent ?? false,
    retry: retryPolicy(tool?.retry),
    timeoutMs: toMs(tool?.timeout ?? DEFAULT_TIMEOUT),
  };
  const refuse = (reason: Refusal['reason'], message: string): Action => ({
    ...action,
    refusal: { reason, message: cut(scrubText(message), limits.errorChars) },
  });
  if (!tool) {
    const names = Object.keys(scene.tools).join(', ') || 'none';
    return refuse('unknown_tool', `There is no tool named ${JSON.stringify(call.name)}. The tools are: ${names}.`);
  }

  const checked = await argumentsOf(scene, tool, call.text, earlier);
  if ('problem' in checked) return refuse('schema', `The arguments for ${tool.name} are not valid. ${checked.problem}`);
  const { args, input } = checked;
  action.input = input;
  action.send = (context) => callFunction(tool, args, { ...scene.info, ...context });
  if (tool.reconcile)
    action.reconcile = async (context) => tool.reconcile?.(args, { ...scene.info, ...context }) as never;
  try {
    const requirement = await requirementOf(tool, args, scene.info);
    return { ...action, requirement: requirement && { ...requirement, rule: versionOf(requirement.rule) } };
  } catch (error) {
    return refuse(
      'policy',
      `The call was denied, because the approval rule of ${tool.name} failed: ${messageOf(error)}`,
    );
  }
}

/**
 * The validated arguments. Once they were shown to an approver or sent, those on record are the only ones
 * that may be used, even if the schema would now fill in another default.
 */
async function argumentsOf(
  scene: Scene,
  tool: AnyTool,
  text: string,
  earlier: Operation | undefined,
): Promise<Arguments> {
  const fresh = await parse(tool, text);
  if (!earlier) return fresh;
  const json = await scene.content.readJson(scene.state.id, earlier.input);
  for (const candidate of [fresh, await parse(tool, json)]) {
    if ('input' in candidate && candidate.input === json) return { args: candidate.args, input: earlier.input };
  }
  const toolChanged = earlier.approval?.request.data.toolVersion !== scene.tools[tool.name];
  if (earlier.calls.length === 0 && toolChanged) return fresh;
  return { problem: 'The schema no longer gives the arguments that are on record for this call.' };
}

async function parse(tool: AnyTool, text: string): Promise<Arguments> {
  try {
    const value: unknown = JSON.parse(text.trim() || '{}');
    if (isTooDeep(value)) return { problem: `They nest deeper than ${limits.jsonDepth} levels.` };
    const result = await validate(tool.input, value);
    return 'problem' in result ? result : { args: result.value, input: JSON.stringify(result.value) ?? 'null' };
  } catch (error) {
    return { problem: `They are not JSON: ${messageOf(error)}` };
  }
}
