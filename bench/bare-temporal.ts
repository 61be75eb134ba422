// The same steps as a user gets them: a workflow of one's own, on Temporal, through the gate.
import { defineAgent, defineTool } from 'ledgerun';
import { startTestRuntime } from 'ledgerun/testing';
import { z } from 'zod';
import type { Steps } from './bare-gate.js';
import { here } from './contender.js';
import { outboxEmptied } from './measure.js';
import { resultOf, serveWorkloads } from './workloads.js';

let made = 0;
const run = ({ step, resultBytes }: { step: number; resultBytes: number }): string => {
  made++;
  return resultOf(step, resultBytes);
};
const common = {
  description: 'A step.',
  input: z.object({ step: z.number(), resultBytes: z.number() }),
  approval: 'none',
  run,
} as const;
const tools = [defineTool({ ...common, name: 'read', effect: 'read' }), defineTool({ ...common, name: 'write' })];
const config = { agents: [defineAgent({ name: 'bench', workflow: 'steps', tools })], workflows: here('workflows.ts') };
const runtime = await startTestRuntime(config, { folder: process.argv[2] });

serveWorkloads(async (workload: Steps) => {
  made = 0;
  const startedAt = performance.now();
  await Promise.all(Array.from({ length: workload.runs }, () => runtime.run('bench', JSON.stringify(workload))));
  const seconds = (performance.now() - startedAt) / 1000;
  await outboxEmptied(runtime.trail);
  return { made, seconds };
});
