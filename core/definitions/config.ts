import { z } from 'zod';
import { type Agent, agentShape } from './agent.js';
import { check, label, uniquelyNamed } from './schema.js';

export interface Config {
  agents: Agent[];
  /** The version of your code, such as a commit id. Default: a digest of the config file. */
  version?: string;
}

const configShape = z.strictObject({
  agents: uniquelyNamed(agentShape).refine((agents) => agents.length > 0, 'needs at least one defineAgent({ … })'),
  version: label.optional(),
});

export function defineConfig(config: Config): Config {
  check(configShape, config, 'The config');
  return config;
}
