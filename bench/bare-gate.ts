// The gate without Temporal: every check, both commits, the chain and the encryption of each step.
import { join } from 'node:path';
import { defineAgent, defineTool } from 'ledgerun';
import { z } from 'zod';
import { Trail } from '../dist/trail/trail.js';
import { bareRuns } from './bare-runs.js';
import { resultOf, serveWorkloads } from './workloads.js';

export interface Steps {
  runs: number;
  steps: number;
  resultBytes: number;
  tool: 'read' | 'write';
}

const [folder = '', database = join(folder, 'ledgerun.db')] = process.argv.slice(2);
let [made, resultBytes] = [0, 0];
const run = ({ step }: { step: number }): string => {
  made++;
  return resultOf(step, resultBytes);
};
const common = { description: 'A step.', input: z.object({ step: z.number() }), approval: 'none', run } as const;
const tools = [defineTool({ ...common, name: 'read', effect: 'read' }), defineTool({ ...common, name: 'write' })];
const trail = await Trail.open({ database, keyFile: join(folder, 'keys.json') });
const { begin } = await bareRuns(trail, { agents: [defineAgent({ name: 'bench', workflow: 'none', tools })] });

async function oneRun({ steps, tool }: Steps): Promise<void> {
  const run = await begin();
  for (let step = 1; step <= steps; step++) await run.call(step, tool, { step });
  await run.complete();
}

serveWorkloads(async (workload: Steps) => {
  [made, resultBytes] = [0, workload.resultBytes];
  const startedAt = performance.now();
  await Promise.all(Array.from({ length: workload.runs }, () => oneRun(workload)));
  return { made, seconds: (performance.now() - startedAt) / 1000 };
});
