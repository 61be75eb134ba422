// The gate without Temporal: every check, both commits, the chain and the encryption of each step.
import { join } from 'node:path';
import { defineAgent, defineTool } from 'ledgerun';
import { z } from 'zod';
import { sceneOf } from '../dist/activities/channels/scene.js';
import { toolIntent } from '../dist/activities/channels/tool.js';
import { Toolbox } from '../dist/activities/toolbox.js';
import { definedBy } from '../dist/trail/acts/start.js';
import { catalogOf, type Listed } from '../dist/trail/catalog.js';
import { newId } from '../dist/trail/ids.js';
import type { Run } from '../dist/trail/journal/run-cache.js';
import { Trail } from '../dist/trail/trail.js';
import { Cleanup } from '../dist/worker/cleanup.js';
import { openGate } from '../dist/worker/gate.js';
import { createLog } from '../dist/worker/log.js';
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
const catalog = catalogOf({ agents: [defineAgent({ name: 'bench', workflow: 'none', tools })] });
const listed = catalog.agents.get('bench') as Listed;
const trail = await Trail.open({ database, keyFile: join(folder, 'keys.json') });
const stage = { trail, catalog, toolbox: new Toolbox(trail), privatePaths: { hidden: [], readOnly: [] } };
const { gate } = await openGate(stage, createLog('error'), new Cleanup());

async function oneRun({ steps, tool: name }: Steps): Promise<void> {
  const runId = newId('run');
  const data = { ...definedBy(listed), labels: {}, subjects: [], purpose: null, workSuppliedBy: null, ancestors: [] };
  const identity = { tenant: 'default', runId, initiator: 'bench', work: null };
  const values = { input: 'Go.', definition: listed.definition };
  let at = await trail.journal.transact(
    { runs: [runId], fresh: runId },
    (transaction) => transaction.start(identity, { kind: 'service', id: 'bench' }, data, values).head,
  );
  for (let step = 1; step <= steps; step++) {
    const run = (await trail.journal.reach(runId, at)) as Run;
    const intent = toolIntent(await sceneOf(stage, run), { name, text: JSON.stringify({ step }) });
    ({ at } = await gate.attempt(run, { runId, at, step: String(step), attempt: 1 }, intent));
  }
  await trail.journal.write(runId, (run) => run.append('run.completed', {}, {}));
}

serveWorkloads(async (workload: Steps) => {
  [made, resultBytes] = [0, workload.resultBytes];
  const startedAt = performance.now();
  await Promise.all(Array.from({ length: workload.runs }, () => oneRun(workload)));
  return { made, seconds: (performance.now() - startedAt) / 1000 };
});
