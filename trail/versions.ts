import { createRequire } from 'node:module';
import type { Agent, LanguageModel } from '../core/definitions/agent.js';
import type { Config } from '../core/definitions/config.js';
import { jsonSchemaOf } from '../core/definitions/schema.js';
import { type AnyTool, effectOf } from '../core/definitions/tool.js';
import type { Versions } from '../core/schemas/fields.js';
import { canonical, sha256 } from './keys/crypto.js';

export const RUNTIME_VERSION: string = createRequire(import.meta.url)('ledgerun/package.json').version;

/** An agent as the trail records it. */
export interface Described {
  definition: object;
  versions: Versions;
  tools: Record<string, string>;
}

/** A version is the author's label, if any, and a digest that changes even when the label is forgotten. */
export function versionOf(definition: unknown, label?: string): string {
  const digest = sha256(canonical(definition)).slice(0, 16);
  return label ? `${label}+${digest}` : digest;
}

export function modelVersion(agent: Agent, model: LanguageModel): string {
  return versionOf(recordedSettings(agent), `${model.provider}/${model.modelId}`);
}

export function recordedSettings({ settings: { headers: _, ...settings } = {} }: Agent): object {
  return settings;
}

export function describeAgent(config: Config, agent: Agent): Described {
  const { model, skills = [] } = agent;
  const tools = (agent.tools ?? []).map(describeTool);
  const definition = plain({
    ...agent,
    model: typeof model === 'object' ? { provider: model.provider, modelId: model.modelId } : model,
    agents: agent.agents?.map(({ name, description }) => ({ name, description })),
    settings: recordedSettings(agent),
    context: undefined,
    output: agent.output && jsonSchemaOf(agent.output),
    tools,
  });
  return {
    definition,
    tools: Object.fromEntries(tools.map(({ name, version }) => [name, version])),
    versions: {
      runtime: RUNTIME_VERSION,
      code: config.version ?? 'unversioned',
      agent: versionOf(definition, agent.version),
      skills: Object.fromEntries(skills.map((skill) => [skill.name, versionOf(skill.instructions, skill.version)])),
      model: typeof model === 'object' ? modelVersion(agent, model) : undefined,
    },
  };
}

function describeTool(tool: AnyTool): { name: string; version: string } {
  const {
    name,
    description,
    idempotent = false,
    externalPrincipal,
    approval,
    timeout,
    retry,
    usd,
    key,
    repeatable,
  } = tool;
  // What the tool does. Who may allow it, and how patient we are, can change under an approval.
  const behaviour = { name, description, input: jsonSchemaOf(tool.input), effect: effectOf(tool), idempotent };
  const version = versionOf(plain({ ...behaviour, run: tool.run }), tool.version);
  const described = { ...behaviour, externalPrincipal, approval, timeout, retry, usd, key, repeatable, version };
  return described;
}

/** As JSON. A function's source may hold a secret, so only its digest is kept. */
function plain(value: object): object {
  const replace = (_: string, part: unknown): unknown => {
    if (typeof part === 'function') return { function: sha256(String(part)).slice(0, 16) };
    return typeof part === 'string' ? part.toWellFormed() : part;
  };
  return JSON.parse(JSON.stringify(value, replace));
}
