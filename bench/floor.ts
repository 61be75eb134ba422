// The Temporal tasks that ledgerun spends, with nothing in them: no gate, no journal, no payload.
import { randomUUID } from 'node:crypto';
import { setTimeout } from 'node:timers/promises';
import { Client } from '@temporalio/client';
import proto from '@temporalio/proto';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { here } from './contender.js';
import { serveWorkloads } from './workloads.js';

const taskQueue = 'floor';
let modelMs = 0;
let calls = 0;

Runtime.install({ logger: new DefaultLogger('ERROR'), shutdownSignals: [] });
const connection = await NativeConnection.connect({ address: process.argv[2] });
const client = new Client({ connection });
const read = async (): Promise<void> => {
  calls++;
};
const model = (): Promise<void> => (modelMs > 0 ? setTimeout(modelMs).then(read) : read());
const worker = await Worker.create({
  connection,
  taskQueue,
  workflowsPath: here('floor-workflow.ts'),
  activities: { model, read },
});
void worker.run();

serveWorkloads(async (workload) => {
  [modelMs, calls] = [workload.modelMs, 0];
  const ids = Array.from({ length: workload.runs }, () => randomUUID());
  const options = { taskQueue, args: [workload.turns], requestEagerStart: true };
  const startedAt = performance.now();
  await Promise.all(ids.map((workflowId) => client.workflow.execute('floor', { ...options, workflowId })));
  const seconds = (performance.now() - startedAt) / 1000;
  const history = await client.workflow.getHandle(ids[0] as string).fetchHistory();
  return {
    seconds,
    settledSeconds: seconds,
    calls,
    historyBytes: proto.temporal.api.history.v1.History.encode(history).finish().length,
  };
});
