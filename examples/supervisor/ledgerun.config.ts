// npx ledgerun dev --config examples/supervisor/ledgerun.config.ts
// npx ledgerun run supervisor "Order 17 never arrived." --work T-17 --context '{"customer":"c_9"}'
import { defineAgent, defineConfig, defineTool, ToolError } from 'ledgerun';
import { scriptedModel } from 'ledgerun/testing';
import { z } from 'zod';

const orders = new Map([['17', { customer: 'c_9', usd: 120, shipment: 'lost in transit', refunded: false }]]);
const input = z.object({ order: z.string() });

/** The model names the order, but only the launcher names the customer. */
function orderOf(id: string, { customer }: { customer: string }): NonNullable<ReturnType<typeof orders.get>> {
  const order = orders.get(id);
  if (order?.customer !== customer) throw new ToolError(`This customer has no order ${id}.`);
  return order;
}

const track = defineTool({
  name: 'track',
  description: 'Say where a shipment is.',
  input,
  effect: 'read',
  run: ({ order }, { context }) => orderOf(order, context).shipment,
});

const refund = defineTool({
  name: 'refund',
  description: 'Refund an order in full.',
  input,
  // A second run on the same ticket gets the first one's result, and refunds nothing.
  key: ({ order }) => order,
  approval: ({ order }, { context }) =>
    orderOf(order, context).usd > 1000 ? { roles: ['finance'], quorum: 2 } : 'call',
  summary: ({ order }) => `Refund order ${order}`,
  preview: ({ order }, { context }) => `$${orderOf(order, context).usd} goes back to the customer's card.`,
  wayBack: 'Charge the card again, with the consent of the customer.',
  run: ({ order }, { context }) => {
    orderOf(order, context).refunded = true;
    return `Order ${order} is refunded.`;
  },
});

// Scripts stand in for models, so that this runs without an API key.
const usesOne = (tool: string) => scriptedModel([{ tool, args: { order: '17' } }, ({ results }) => String(results[0])]);

const shipping = defineAgent({
  name: 'shipping',
  description: 'Finds out what became of a shipment.',
  model: usesOne('track'),
  tools: [track],
});
const billing = defineAgent({
  name: 'billing',
  description: 'Refunds orders.',
  model: usesOne('refund'),
  tools: [refund],
  budget: { steps: 5 },
});

const supervisor = defineAgent({
  name: 'supervisor',
  instructions: 'Find out what went wrong, and have the customer refunded if the fault is ours.',
  model: scriptedModel([
    { tool: 'shipping', args: { task: 'Where is order 17?' } },
    ({ results }) => ({ tool: 'billing', args: { task: `Order 17 was ${results[0]}. Refund it.` } }),
    ({ results }) => String(results[0]),
  ]),
  agents: [shipping, billing],
  context: z.object({ customer: z.string() }),
  // For the supervisor and its sub-agents together.
  budget: { usd: 1, steps: 30 },
});

export default defineConfig({
  agents: [supervisor],
  prices: { scripted: { input: 2, output: 10 } },
  tenants: { '*': { dailyBudget: { usd: 50 }, concurrency: 20 } },
});
