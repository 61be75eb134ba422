import { z } from 'zod';
import { LedgerunError } from '../errors.js';
import { type Agent, agentShape, credentialsOf, type LanguageModel, languageModel } from './agent.js';
import type { Credential } from './credential.js';
import { type Criterion, criteria } from './criteria.js';
import { type SharedLimits, sharedLimits } from './limits.js';
import { check, label, uniquelyNamed } from './schema.js';
import { type TelemetrySettings, telemetrySettings } from './telemetry.js';
import { type TrustSettings, trustSettings } from './trust.js';

export interface Config extends SharedLimits, TrustSettings, TelemetrySettings {
  /** Those that can be launched. A sub-agent need not be among them. */
  agents: Agent[];
  /** The module that exports your agents' own workflows, from the config's folder. */
  workflows?: string;
  /** Others that `fork` and `eval` can try, with `--model NAME`. */
  models?: Record<string, LanguageModel>;
  /** Your own, for `eval`. */
  criteria?: Criterion[];
  /** The version of your code, such as a commit id. Default: a digest of the config file. */
  version?: string;
  /** For one token or launched process, at one server. Default: 120,000. */
  requestsPerMinute?: number;
  /** How many runs' workflows a worker keeps in memory. Default: 400. */
  cachedWorkflows?: number;
  /** Where it was loaded from. `loadConfig` sets this. */
  file?: string;
}

const configShape = z.strictObject({
  agents: uniquelyNamed(agentShape).refine((agents) => agents.length > 0, 'needs at least one defineAgent({ … })'),
  workflows: z.string().optional(),
  models: z.record(z.string(), languageModel).optional(),
  criteria: criteria.optional(),
  version: label.optional(),
  requestsPerMinute: z.int().positive().optional(),
  cachedWorkflows: z.int().min(100).optional(),
  file: z.string().optional(),
  ...sharedLimits,
  ...trustSettings,
  ...telemetrySettings,
});

export function defineConfig(config: Config): Config {
  check(configShape, config, 'The config');
  allCredentials(config);
  return config;
}

/** The config's agents and all their sub-agents. A run names its agent, so a name must mean one. */
export function allAgents(config: Config): Agent[] {
  const byName = new Map<string, Agent>();
  const visit = (agent: Agent): void => {
    const known = byName.get(agent.name);
    if (known === agent) return;
    if (known) throw new LedgerunError('invalid', `Two agents are named "${agent.name}". Rename one.`);
    check(agentShape, agent, `Agent "${agent.name}"`);
    byName.set(agent.name, agent);
    agent.agents?.forEach(visit);
  };
  config.agents.forEach(visit);
  return [...byName.values()];
}

/** A lock names its credential, so a name must mean one. */
export function allCredentials(config: Config): Credential[] {
  const all = [...new Set(allAgents(config).flatMap(credentialsOf))];
  const twice = all.find((one, index) => all.findIndex(({ name }) => name === one.name) < index);
  if (twice)
    throw new LedgerunError('invalid', `Two credentials are named "${twice.name}". Define it once, or rename one.`);
  return all;
}
