import { randomUUID } from 'node:crypto';
import { setTimeout } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { AiSdkPlugin } from '@temporalio/ai-sdk';
import { Client } from '@temporalio/client';
import proto from '@temporalio/proto';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { instructions, resultOf, serveWorkloads } from '../workloads.ts';

const [address] = process.argv.slice(2);
const taskQueue = 'peer';
let workload;
let calls = 0;

const model = {
  specificationVersion: 'v4',
  provider: 'scripted',
  modelId: 'scripted',
  supportedUrls: {},
  async doGenerate({ prompt }) {
    calls++;
    if (workload.modelMs > 0) await setTimeout(workload.modelMs);
    const turn = prompt.filter(({ role }) => role === 'assistant').length;
    const call = { type: 'tool-call', toolCallId: `call_${turn}`, toolName: 'lookup', input: `{"order":${turn}}` };
    const more = turn < workload.turns;
    return {
      content: [more ? call : { type: 'text', text: 'Done.' }],
      finishReason: { unified: more ? 'tool-calls' : 'stop' },
      usage: { inputTokens: { total: prompt.length }, outputTokens: { total: 1 } },
      warnings: [],
    };
  },
};

async function lookup({ order }) {
  calls++;
  return resultOf(order, workload.resultBytes);
}

/** Without this, the workflow bundle of `ai` 7 fails to load. */
function webpackConfigHook(config) {
  config.output = { ...config.output, publicPath: '', chunkLoading: false };
  config.module.parser = { javascript: { dynamicImportMode: 'eager' } };
  return config;
}

Runtime.install({ logger: new DefaultLogger('ERROR'), shutdownSignals: [] });
const connection = await NativeConnection.connect({ address });
const client = new Client({ connection });
const worker = await Worker.create({
  connection,
  taskQueue,
  workflowsPath: fileURLToPath(new URL('workflow.js', import.meta.url)),
  activities: { lookup },
  plugins: [new AiSdkPlugin({ modelProvider: { languageModel: () => model } })],
  bundlerOptions: { webpackConfigHook },
});
void worker.run();

serveWorkloads(async (next) => {
  workload = next;
  calls = 0;
  const ids = Array.from({ length: workload.runs }, () => randomUUID());
  const options = { taskQueue, args: [instructions], requestEagerStart: true };
  const startedAt = performance.now();
  const answers = await Promise.all(
    ids.map((workflowId) => client.workflow.execute('agent', { ...options, workflowId })),
  );
  const seconds = (performance.now() - startedAt) / 1000;
  if (answers.some((answer) => answer !== 'Done.')) throw new Error('A run did not complete.');

  const history = await client.workflow.getHandle(ids[0]).fetchHistory();
  const historyBytes = proto.temporal.api.history.v1.History.encode(history).finish().length;
  return { seconds, settledSeconds: seconds, calls, historyBytes };
});
