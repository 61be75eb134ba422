import type { Agent } from '../core/definitions/agent.js';
import { allAgents, type Config } from '../core/definitions/config.js';
import { type Described, describeAgent } from './versions.js';

export interface Listed extends Described {
  agent: Agent;
}

/** A config, with its agents and sub-agents by name, each with the versions that events cite. */
export interface Catalog {
  config: Config;
  agents: ReadonlyMap<string, Listed>;
}

export function catalogOf(config: Config): Catalog {
  const listed = allAgents(config).map((agent) => [agent.name, { agent, ...describeAgent(config, agent) }] as const);
  return { config, agents: new Map(listed) };
}
