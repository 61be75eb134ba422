import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { root } from './processes.js';

/** A project whose code is changed by `CHANGE` in the environment. Its tools and hooks all reach the vendor. */
export function writeShop(folder, origin) {
  mkdirSync(folder, { recursive: true });
  const config = `
import { defineAgent, defineConfig, defineTool, sensitive } from 'ledgerun';
import { scriptedModel } from 'ledgerun/testing';
import { z } from ${JSON.stringify(`${root}node_modules/zod/index.js`)};

const change = process.env.CHANGE;
const ask = (path) => fetch(${JSON.stringify(origin)} + path).then((response) => response.json());
const look = defineTool({ name: 'look', description: 'Look an order up.', effect: 'read',
  input: z.object({ order: change === 'schema' ? z.string() : z.number() }),
  output: z.object({ iban: sensitive(z.string()), usd: z.number() }),
  run: async ({ order }) => (await ask('/look')) && { iban: 'DE02120300000000202051', usd: order * 10 } });
const refund = defineTool({ name: 'refund', description: 'Refund an order.', effect: 'irreversible',
  input: z.object({ iban: sensitive(z.string().regex(/^DE/)), usd: z.number() }),
  approval: () => (change === 'rule' ? { deny: 'Not today.' } : 'none'),
  mutation: { target: () => 'refunds', observe: () => ask('/observe') },
  run: () => ask('/refund') });
const modelOf = (factor) => scriptedModel([
  { tool: 'look', args: { order: 1 } },
  ({ results: [{ iban, usd }] }) => ({ tool: 'refund', args: { iban, usd: usd * factor } }),
  { tool: 'helper', args: { task: 'Write to the customer.' } },
  ({ results }) => 'Refunded. ' + results,
]);
const helper = defineAgent({ name: 'helper', instructions: change === 'child' ? 'Be long.' : 'Be brief.', model: scriptedModel(['Written.']) });
export default defineConfig({
  workflows: change === 'order' ? './reordered.ts' : './workflows.ts',
  models: { generous: modelOf(2) },
  agents: [
    defineAgent({ name: 'support', instructions: 'Help.\\n' + (change === 'prompt' ? 'Be curt.' : 'Be kind.'), model: modelOf(1), tools: [look, refund], agents: [helper] }),
    defineAgent({ name: 'batch', workflow: 'batch', tools: [look, refund], agents: [helper] }),
  ],
});`;
  const workflows = (first, second) => `
import { defineWorkflow } from 'ledgerun/workflow';
export const batch = defineWorkflow(async (run) => {
  if (!run.state) await run.continueAsNew(await run.tool('look', { order: 1 }));
  await ${first};
  await ${second};
  return run.state.usd;
});`;
  const steps = ["run.tool('refund', run.state)", "run.agent('helper', 'Write.')"];
  writeFileSync(join(folder, 'ledgerun.config.ts'), config);
  writeFileSync(join(folder, 'workflows.ts'), workflows(...steps));
  writeFileSync(join(folder, 'reordered.ts'), workflows(...steps.toReversed()));
}
