// Whether a step costs the runtime more at the end of a very long run than at its start.
import { defineAgent, defineTool } from 'ledgerun';
import { scriptedModel, startTestRuntime } from 'ledgerun/testing';
import { z } from 'zod';
import { verdict } from './measure.js';
import { instructions, median, resultOf } from './workloads.js';

const TURNS = 2500;
const WINDOW = 500;
const TARGET = 1.5;
const LARGE_AT = TURNS / 2;

/** From the end of each model call to the start of the next, which leaves out the model's own work on its prompt. */
let gaps: number[] = [];
let answeredAt: number | undefined;

const scripted = scriptedModel(({ turn, input }) =>
  turn < Number(input) ? { tool: 'lookup', args: { order: turn } } : 'Done.',
);
const doGenerate: typeof scripted.doGenerate = async (options) => {
  if (answeredAt) gaps.push(performance.now() - answeredAt);
  const result = await scripted.doGenerate(options);
  answeredAt = performance.now();
  return result;
};
const lookup = defineTool({
  name: 'lookup',
  description: 'Look an order up.',
  input: z.object({ order: z.number() }),
  effect: 'read',
  run: ({ order }) => (order === LARGE_AT ? 'x'.repeat(20 * 2 ** 20) : resultOf(order, 600)),
});
const model = { ...scripted, doGenerate };
const runtime = await startTestRuntime({
  agents: [defineAgent({ name: 'bench', model, instructions, tools: [lookup], budget: { steps: 2 * TURNS + 1 } })],
});

// The first run warms up, or the start would look slow and the ratio good.
for (const turns of [1000, TURNS]) {
  [gaps, answeredAt] = [[], undefined];
  if ((await runtime.run('bench', String(turns))).output !== 'Done.') throw new Error('The run did not complete.');
}
await runtime.stop();

const [first, last] = [gaps.slice(0, WINDOW), gaps.slice(-WINDOW)].map((window) => median(window) / 2) as [
  number,
  number,
];
const target = `at most ${TARGET}x ${verdict(last / first <= TARGET)}`;
console.table({
  [`ms a step, of ${2 * TURNS}`]: {
    start: +first.toFixed(2),
    end: +last.toFixed(2),
    ratio: +(last / first).toFixed(2),
    target,
  },
});
