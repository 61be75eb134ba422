import type { Agent } from '../../../core/definitions/agent.js';
import type { Config } from '../../../core/definitions/config.js';
import { LedgerunError } from '../../../core/errors.js';
import { limits } from '../../../core/limits.js';
import { readText } from '../../../replay/files.js';
import { loadConfig } from '../../../worker/config-file.js';
import type { Reading } from '../../options.js';

interface Trying extends Reading {
  config: string;
  model?: string;
  instructions?: string;
}

export interface ReplayArguments extends Reading {
  config: string;
  all?: boolean;
  agent?: string;
  since?: string;
  until?: string;
  recorded?: boolean;
}

export interface ForkArguments extends Trying {
  at: string;
  result?: unknown;
  input?: string;
  liveReads?: boolean;
  live?: boolean;
}

export interface EvalOptions extends Trying {
  repeat: number;
  concurrency: number;
  baseline?: string;
  saveBaseline?: string;
  junit?: string;
}

/** The config, with what the command line changes about these agents. */
export async function configToTry(options: Trying, names: string[]): Promise<Config> {
  const config = await loadConfig(options.config);
  const { models = {} } = config;
  if (options.model !== undefined && !Object.hasOwn(models, options.model))
    throw new LedgerunError(
      'invalid',
      `The config's \`models\` has no ${JSON.stringify(options.model)}. It has: ${Object.keys(models).join(', ') || 'none'}.`,
    );
  const changes = {
    ...(options.model !== undefined && { model: models[options.model] }),
    ...(options.instructions !== undefined && {
      instructions: readText(options.instructions, limits.requestBytes, 'Shorten the instructions.'),
    }),
  };
  const changed = new Map<Agent, Agent>();
  const change = (agent: Agent): Agent => {
    if (!changed.has(agent)) {
      const copy = { ...agent, ...(names.includes(agent.name) && changes) };
      changed.set(agent, copy);
      copy.agents &&= copy.agents.map(change);
    }
    return changed.get(agent) as Agent;
  };
  return { ...config, agents: config.agents.map(change) };
}
