import type { Agent } from '../core/definitions/agent.js';
import type { Config } from '../core/definitions/config.js';
import { type Described, describeAgent } from './versions.js';

export interface Listed extends Described {
  agent: Agent;
}

/** A config's agents by name, each with the versions that events cite. */
export type Catalog = ReadonlyMap<string, Listed>;

export function catalogOf(config: Config): Catalog {
  return new Map(config.agents.map((agent) => [agent.name, { agent, ...describeAgent(config, agent) }]));
}
