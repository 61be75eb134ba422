import type { Agent } from '../core/definitions/agent.js';
import { allAgents, allCredentials, type Config } from '../core/definitions/config.js';
import type { Credential } from '../core/definitions/credential.js';
import type { AnyTool, RunInfo } from '../core/definitions/tool.js';
import type { RunState } from '../core/state/run.js';
import { type Described, describeAgent } from './versions.js';

export interface Listed extends Described {
  agent: Agent;
}

/** A config, with its agents and sub-agents by name, each with the versions that events cite. */
export interface Catalog {
  config: Config;
  agents: ReadonlyMap<string, Listed>;
  credentials: Credential[];
}

/** Finds an agent's tool, also one that an MCP server must be asked for. */
export interface ToolFinder {
  find(agent: Agent, name: string, run: RunInfo, state: RunState): Promise<AnyTool | undefined>;
  /** Before the run has begun. A route counts too. */
  grantable(agent: Agent, name: string, run: RunInfo): Promise<AnyTool | undefined>;
}

/** What a process runs as if the config has no external agent. It is recorded and confined, and can call nothing. */
export const BARE_PROCESS: Agent = { name: '(process)', external: true };

export function catalogOf(config: Config): Catalog {
  const listed = [...allAgents(config), BARE_PROCESS].map(
    (agent) => [agent.name, { agent, ...describeAgent(config, agent) }] as const,
  );
  return { config, agents: new Map(listed), credentials: allCredentials(config) };
}
