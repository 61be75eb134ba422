import { createRequire } from 'node:module';
import { type Agent, type LanguageModel, ownTools } from '../core/definitions/agent.js';
import type { Config } from '../core/definitions/config.js';
import { type Credential, placeOf } from '../core/definitions/credential.js';
import { isMcpServer } from '../core/definitions/mcp-tools.js';
import { jsonSchemaOf, withoutDefaults } from '../core/definitions/schema.js';
import { type AnyTool, principalOf } from '../core/definitions/tool.js';
import { effectOf } from '../core/definitions/tool-rules.js';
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
  const tools = ownTools(agent).map(describeTool);
  const definition = plain({
    ...agent,
    model: typeof model === 'object' ? { provider: model.provider, modelId: model.modelId } : model,
    agents: agent.agents?.map(({ name, description }) => ({ name, description })),
    settings: recordedSettings(agent),
    context: undefined,
    output: agent.output && jsonSchemaOf(agent.output),
    tools,
    credentials: agent.credentials?.map((credential) => ({
      ...describeCredential(credential),
      routes: credential.routes,
    })),
    // A server's command, URL and environment may hold a secret.
    servers: agent.tools
      ?.filter(isMcpServer)
      .map(({ mcp: { name, trusted, only, tools } }) => ({ name, trusted, only, tools })),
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

const toolVersions = new WeakMap<AnyTool, string>();

/** Of what the tool does. Who may allow it, and how patient we are, can change under an approval. */
export function toolVersion(tool: AnyTool): string {
  let version = toolVersions.get(tool);
  if (!version) {
    // A default such as today's date differs between workers, and a call's own are on record with it.
    const input = withoutDefaults(jsonSchemaOf(tool.input));
    version = versionOf(plain({ ...behaviourOf(tool), input, run: tool.run, channel: tool.channel }), tool.version);
    toolVersions.set(tool, version);
  }
  return version;
}

function behaviourOf(tool: AnyTool): object {
  const { name, description, credential, idempotent = false } = tool;
  const input = jsonSchemaOf(tool.input);
  return {
    name,
    description,
    input,
    effect: effectOf(tool),
    idempotent,
    credential: credential && describeCredential(credential),
  };
}

function describeTool(tool: AnyTool): { name: string; version: string } {
  const { name, approval, timeout, retry, usd, key, repeatable } = tool;
  const rules = { externalPrincipal: principalOf(tool), approval, timeout, retry, usd, key, repeatable };
  return { ...behaviourOf(tool), ...rules, name, version: toolVersion(tool) };
}

function describeCredential(credential: Credential): object {
  return { name: credential.name, place: placeOf(credential) };
}

/** As JSON. A function's source may hold a secret, so only its digest is kept. */
function plain(value: object): object {
  const replace = (_: string, part: unknown): unknown => {
    if (typeof part === 'function') return { function: sha256(String(part)).slice(0, 16) };
    return typeof part === 'string' ? part.toWellFormed() : part;
  };
  return JSON.parse(JSON.stringify(value, replace));
}
