import { providerOf, tariffOf } from '../../activities/channels/model/prices.js';
import { learnStoredSecret } from '../../activities/gate/secrets.js';
import { sandbox } from '../../activities/sandbox.js';
import { allAgents, allCredentials, type Config } from '../../core/definitions/config.js';
import { count } from '../../core/text/format.js';
import { loadConfig } from '../config-file.js';
import { workflowBundle } from '../temporal/bundle.js';
import type { Diagnoses } from './diagnoses.js';

const API_KEYS: Record<string, string> = {
  openai: 'OPENAI_API_KEY',
  anthropic: 'ANTHROPIC_API_KEY',
  google: 'GOOGLE_GENERATIVE_AI_API_KEY',
};

/** It calls no model and no tool, and runs no secret's command. */
export async function checkConfig(found: Diagnoses, file: string): Promise<Config> {
  const config = await loadConfig(file);
  const agents = allAgents(config);
  found.add('ok', 'config', `${config.file}, with ${count(agents.length, 'agent')}`);
  await found.attempt('workflows', () => workflowBundle(config, undefined));
  for (const credential of allCredentials(config)) {
    const check = `credential ${credential.name}`;
    await found.attempt(check, () =>
      found.add(
        'ok',
        check,
        learnStoredSecret(credential) ? 'Its secret is there' : 'Its secret is made for each run, and was not tried',
      ),
    );
  }
  checkModels(found, config);
  if (agents.some(({ external }) => external))
    await found.attempt('sandbox', () => {
      sandbox({ cwd: process.cwd(), hidden: [], readOnly: [], writable: [], network: true });
      found.add('ok', 'sandbox', '`exec` can confine a process here');
    });
  return config;
}

function checkModels(found: Diagnoses, config: Config): void {
  const hasTenantLimit = Object.values(config.tenants ?? {}).some(({ dailyBudget }) => dailyBudget?.usd !== undefined);
  const unset = new Set<string>();
  for (const { name, model, budget } of allAgents(config)) {
    if (typeof model !== 'object') continue;
    const variable = API_KEYS[providerOf(model)];
    if (variable && !process.env[variable]) unset.add(variable);
    if ((hasTenantLimit || budget?.usd !== undefined) && !tariffOf(config, model)(0))
      found.add(
        'problem',
        `agent ${name}`,
        `It has a usd budget, and ${model.modelId} has no known price. Add one to the config's \`prices\`.`,
      );
  }
  for (const variable of unset)
    found.add('warning', 'models', `${variable} is not set. Set it, unless the config gives the provider its key.`);
}
