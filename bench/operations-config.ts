import { setTimeout } from 'node:timers/promises';
import { defineAgent, defineConfig, defineTool } from 'ledgerun';
import { scriptedModel } from 'ledgerun/testing';
import { z } from 'zod';

const common = { description: '', input: z.object({ step: z.number() }).loose() };
const tools = [
  defineTool({ ...common, name: 'read', effect: 'read', run: ({ step }) => step }),
  defineTool({
    ...common,
    name: 'write',
    approval: 'none',
    idempotent: true,
    run: ({ step }) => setTimeout(200, step),
  }),
  defineTool({ ...common, name: 'pay', run: () => 'Paid.' }),
];

export default defineConfig({
  agents: [
    defineAgent({
      name: 'busy',
      tools,
      model: scriptedModel(({ turn }) => setTimeout(300, { tool: turn % 3 ? 'read' : 'write', args: { step: turn } })),
    }),
    defineAgent({ name: 'waiting', tools, model: scriptedModel([{ tool: 'pay', args: { step: 1 } }, 'Done.']) }),
  ],
});
