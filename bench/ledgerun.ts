import { setTimeout } from 'node:timers/promises';
import proto from '@temporalio/proto';
import { defineAgent, defineTool } from 'ledgerun';
import { scriptedModel, startTestRuntime } from 'ledgerun/testing';
import { z } from 'zod';
import { keepHeapSmall } from '../worker/heap.js';
import { outboxEmptied } from './measure.js';
import { instructions, resultOf, serveWorkloads, type Workload } from './workloads.js';

const [temporalAddress, folder] = process.argv.slice(2);
let workload: Workload;
let calls = 0;

const lookup = defineTool({
  name: 'lookup',
  description: 'Look an order up.',
  input: z.object({ order: z.number() }),
  effect: 'read',
  run: ({ order }) => {
    calls++;
    return resultOf(order, workload.resultBytes);
  },
});
const model = scriptedModel(async ({ turn }) => {
  calls++;
  if (workload.modelMs > 0) await setTimeout(workload.modelMs);
  return turn < workload.turns ? { tool: 'lookup', args: { order: turn } } : 'Done.';
});

// The same process as `ledgerun dev`, on default settings, reached over HTTP as a platform would.
keepHeapSmall();
const agents = [defineAgent({ name: 'bench', model, instructions, tools: [lookup] })];
const runtime = await startTestRuntime({ agents }, { temporalAddress, folder });

serveWorkloads(async (next) => {
  workload = next;
  calls = 0;
  const startedAt = performance.now();
  const runs = await Promise.all(Array.from({ length: workload.runs }, () => runtime.run('bench', 'Go.')));
  const seconds = (performance.now() - startedAt) / 1000;
  if (runs.some(({ output }) => output !== 'Done.')) throw new Error('A run did not complete.');

  await outboxEmptied(runtime.trail);
  const settledSeconds = (performance.now() - startedAt) / 1000;
  const history = await runtime.temporal.client.workflow.getHandle(runs[0]?.id as string).fetchHistory();
  return {
    seconds,
    settledSeconds,
    calls,
    historyBytes: proto.temporal.api.history.v1.History.encode(history).finish().length,
  };
});
