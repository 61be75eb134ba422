import type { LanguageModel } from 'ledgerun';
import { scriptedModel } from 'ledgerun/testing';

const release = { service: 'checkout', version: '2.4.1' };

const scripted = scriptedModel([
  { tool: 'read_change_request', args: { id: 'CR-1842' } },
  { tool: 'run_check', args: release },
  { tool: 'deploy', args: release },
  ({ results: [result] }) =>
    typeof result === 'string' ? `Nothing was deployed. ${result}` : `Deployed: ${JSON.stringify(result)}`,
]);

/** `name` is `openai/MODEL` or `anthropic/MODEL`. Without one, a script plays the model. */
export async function chooseModel(name: string | undefined): Promise<LanguageModel> {
  if (!name) return scripted;
  const [, provider, id = ''] = /^(\w+)\/(.+)$/.exec(name) ?? [];
  if (provider === 'openai') return (await import('@ai-sdk/openai')).openai(id);
  if (provider === 'anthropic') return (await import('@ai-sdk/anthropic')).anthropic(id);
  throw new Error(`"${name}" names no model. Use openai/MODEL or anthropic/MODEL, such as openai/gpt-5.`);
}
