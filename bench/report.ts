// Whether a report's time grows in step with its run.
import { defineAgent, defineTool } from 'ledgerun';
import { z } from 'zod';
import { startTestRuntime } from '../dist/worker/testing/index.js';
import { longRun } from './bare-runs.js';
import { verdict } from './measure.js';
import { median } from './workloads.js';

const TARGET = 12;
const ROUNDS = 5;

const files = new Map<string, string>();
const input = z.object({ step: z.number() });
const nameOf = ({ step }: { step: number }): string => `file${step % 1009}`;
const textOf = ({ step }: { step: number }): string => `The first line.\nLine ${step}.\n`;
const common = { description: '', input, approval: 'none' } as const;
const tools = [
  defineTool({
    ...common,
    name: 'read',
    effect: 'read',
    run: (args, ctx) => ctx.retrieval({ source: 'files', documents: [{ name: nameOf(args), text: textOf(args) }] }),
  }),
  defineTool({
    ...common,
    name: 'write',
    effect: 'reversible',
    mutation: { target: nameOf, observe: (args) => files.get(nameOf(args)) },
    run(args, ctx) {
      files.set(nameOf(args), textOf(args));
      return ctx.artifact({
        name: nameOf(args),
        content: textOf(args),
        derivedFrom: [nameOf({ step: args.step - 1 })],
      });
    },
  }),
  defineTool({
    ...common,
    name: 'check',
    effect: 'read',
    run: (_, ctx) => ctx.check({ name: 'unit', criteria: [{ name: 'ok', passed: true }] }),
  }),
];
const config = {
  agents: [defineAgent({ name: 'bench', external: true, tools, claims: true, budget: { steps: 1_000_000 } })],
};
const runtime = await startTestRuntime(config);

const milliseconds: number[] = [];
for (const events of [10_000, 100_000]) {
  const id = await longRun(runtime.trail, config, events, (step, last) => {
    const name = ['read', 'write', 'read', 'write', 'check', 'claim'][step % 6] as string;
    return {
      name,
      args: name === 'claim' ? { kind: 'action', statement: 'It is saved.', evidence: [last] } : { step },
    };
  });
  const rounds: number[] = [];
  for (let round = 0; round <= ROUNDS; round++) {
    const startedAt = performance.now();
    const report = await runtime.client.runs.report(id);
    if (report.run.seq < events || report.claims.length === 0 || report.gaps.length > 0)
      throw new Error('The report is not of the whole run.');
    if (round > 0) rounds.push(performance.now() - startedAt);
  }
  milliseconds.push(median(rounds));
}
await runtime.stop();

const [small = 0, large = 0] = milliseconds;
const target = `at most ${TARGET}x ${verdict(large / small <= TARGET)}`;
console.table({
  'a report over HTTP, ms': {
    '10,000 events': Math.round(small),
    '100,000 events': Math.round(large),
    ratio: +(large / small).toFixed(1),
    target,
  },
});
