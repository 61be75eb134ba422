import { defineAgent } from 'ledgerun';
import { scriptedModel } from 'ledgerun/testing';
import { z } from 'zod';
import { vendorTool } from './vendor.js';

/** An agent whose input is its plan: a list of turns, each a list of calls. Every tool call costs one dollar. */
export function plannedConfig(url) {
  const input = z.object({ id: z.string(), tree: z.number(), fate: z.unknown() });
  const kinds = {
    read: { effect: 'read' },
    idempotent: { idempotent: true },
    plain: {},
    approved: { approval: 'call' },
    expiring: { idempotent: true, approval: { expires: '1s' } },
  };
  const tools = Object.entries(kinds).map(([name, fields]) => vendorTool({ url }, { name, input, usd: 1, ...fields }));
  const model = scriptedModel(({ turn, input: plan }) => JSON.parse(plan)[turn] ?? 'Done.');
  const agent = defineAgent({ name: 'agent', model, tools, agents: [] });
  agent.agents.push(agent);
  return { agents: [agent], prices: { scripted: { input: 0, output: 0 } } };
}
