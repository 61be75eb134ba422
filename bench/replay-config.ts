import { defineAgent, defineConfig, defineTool } from 'ledgerun';
import { scriptedModel } from 'ledgerun/testing';
import { z } from 'zod';
import { instructions, resultOf } from './workloads.js';

const lookup = defineTool({
  name: 'lookup',
  description: 'Look an order up.',
  input: z.object({ order: z.number() }),
  effect: 'read',
  run: ({ order }) => resultOf(order, 600),
});
const model = scriptedModel(({ turn }) => (turn < 10 ? { tool: 'lookup', args: { order: turn } } : 'Done.'));

export default defineConfig({ agents: [defineAgent({ name: 'bench', model, instructions, tools: [lookup] })] });
