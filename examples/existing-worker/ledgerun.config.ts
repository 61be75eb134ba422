import { tool } from 'ai';
import { aiSdkTools, defineAgent, defineConfig, defineTool } from 'ledgerun';
import { scriptedModel } from 'ledgerun/testing';
import { z } from 'zod';

export const readInvoice = defineTool({
  name: 'read_invoice',
  description: 'Read an invoice.',
  input: z.object({ id: z.string() }),
  effect: 'read',
  run: ({ id }) => ({ id, payee: 'Paper supplier', usd: 1800 }),
});

export const payInvoice = defineTool({
  name: 'pay_invoice',
  description: 'Pay an invoice.',
  input: z.object({ id: z.string(), usd: z.number() }),
  key: ({ id }) => id,
  run: ({ id }) => ({ payment: `pay_${id}` }),
});

// A tool set that the team already had for the AI SDK.
const registry = {
  look_up: tool({
    description: 'Look a company up in the register.',
    inputSchema: z.object({ name: z.string() }),
    execute: ({ name }) => `${name} is registered.`,
  }),
};

// Scripts stand in for models, so that this runs without an API key.
const checker = defineAgent({
  name: 'checker',
  model: scriptedModel([
    ({ input }) => ({ tool: 'look_up', args: { name: input } }),
    ({ results }) => String(results[0]),
  ]),
  tools: aiSdkTools(registry, { look_up: { effect: 'read' } }),
});

export default defineConfig({
  agents: [
    defineAgent({
      name: 'invoices',
      workflow: 'settleInvoice',
      model: scriptedModel(['office supplies']),
      tools: [readInvoice, payInvoice],
      agents: [checker],
    }),
  ],
});
