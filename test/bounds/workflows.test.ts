import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Client } from '@temporalio/client';
import proto from '@temporalio/proto';
import { jsonSchema, tool } from 'ai';
import { aiSdkTools, defineAgent, defineTool } from 'ledgerun';
import { assertReplays, scriptedModel } from 'ledgerun/testing';
import { dataConverterOf } from 'ledgerun/worker';
import { z } from 'zod';
import { exported } from '../support/exports.js';
import { root } from '../support/processes.js';
import { agent, pay, report, test } from '../support/runtime.js';
import { startVendor, vendorTool } from '../support/vendor.js';

const config = { workflows: `${root}test/support/workflows.ts` };
const childOf = (vendor, fields) => agent(vendorTool(vendor, fields), [pay(100), report], { name: 'child' });

test("a workflow's values pass the gate, and stay out of its history", async ({ start, expect }) => {
  const marker = 'marker-91c4';
  const read = defineTool({
    name: 'read',
    description: '',
    input: z.object({ text: z.string() }),
    effect: 'read',
    run: ({ text }) => text.repeat(500_000),
  });
  const model = scriptedModel(({ input }) => JSON.stringify({ echo: input }));
  const runtime = await start(defineAgent({ name: 'agent', workflow: 'values', model, tools: [read] }), { config });
  const { id } = await runtime.run('agent', marker);
  const [question] = await runtime.pending(id);
  await (await runtime.clientOf('lawyer', ['legal'])).approvals.deny(question.id, { reason: marker });
  expect((await runtime.ended(id)).output).toEqual({
    length: 500_000 * marker.length,
    typed: { echo: marker },
    failure: 'unknown_tool',
    answer: { approved: false, reason: `A person denied this call. Reason: ${marker}` },
  });
  const failed = await runtime.run('agent', marker, { context: 'throw' });
  expect(failed).toMatchObject({ status: 'failed', error: `Gave up on ${marker}` });

  for (const runId of [id, failed.id]) {
    await expect.poll(() => runtime.events(runId, 'history.archived')).toHaveLength(1);
    const history = await runtime.temporal.client.workflow.getHandle(runId).fetchHistory();
    const bytes = Buffer.from(proto.temporal.api.history.v1.History.encode(history).finish());
    expect([bytes.includes(marker), bytes.length < 50_000]).toEqual([false, true]);
  }
  expect((await runtime.client.verify()).ok).toBe(true);
});

test('continue-as-new keeps the child, the approval, the step numbers and the messages', async ({ start, expect }) => {
  const vendor = await startVendor();
  const fields = {
    tools: [vendorTool(vendor, { effect: 'reversible', approval: 'run' })],
    agents: [childOf(vendor, { approval: 'call' })],
    conversation: true,
  };
  const runtime = await start(defineAgent({ name: 'agent', workflow: 'rollsOver', ...fields }), { config });
  const { id } = await runtime.run('agent', 'Go.');
  await runtime.approve((await runtime.pending(id))[0]);
  await runtime.waitingFor(id, 'message');
  await Promise.all([runtime.client.runs.send(id, 'hello'), runtime.client.runs.send(id, 'hello')]);
  await expect.poll(() => runtime.events(id, 'history.archived')).toHaveLength(1);
  await runtime.waitingFor(id, 'approval');
  await runtime.approve((await runtime.pending(id))[0]);
  expect((await runtime.ended(id)).output).toEqual(['hello', 'hello', expect.stringMatching(/^\[\{"id":[23]\}\]$/)]);
  expect((await runtime.operations(id)).map(({ step }) => step)).toEqual(['1', '2', '3']);
  expect(vendor.effects.map(({ amount }) => amount).sort()).toEqual([1, 1, 100]);
});

test("after a reset that shifts the steps, no write repeats or gets another's result, and the child is joined", async ({
  start,
  folder,
  expect,
}) => {
  const vendor = await startVendor();
  const fields = { tools: [vendorTool(vendor, { effect: 'reversible' })], agents: [childOf(vendor)] };
  const runtime = await start(defineAgent({ name: 'agent', workflow: 'branches', ...fields }), { config });
  const { id } = await runtime.client.runs.launch({ agent: 'agent', input: 'Go.' });
  const { workflow, workflowService } = runtime.temporal.client;
  await expect
    .poll(() =>
      workflow
        .getHandle(id)
        .signal('go')
        .then(() => true),
    )
    .toBe(true);
  await runtime.waitingFor(id, 'approval');

  const { events } = await workflow.getHandle(id).fetchHistory();
  const { runId } = await workflowService.resetWorkflowExecution({
    namespace: 'default',
    workflowExecution: { workflowId: id },
    workflowTaskFinishEventId: events.find((event) => event.workflowTaskCompletedEventAttributes).eventId,
    resetReapplyExcludeTypes: [proto.temporal.api.enums.v1.ResetReapplyExcludeType.RESET_REAPPLY_EXCLUDE_TYPE_SIGNAL],
    requestId: id,
  });
  await workflow.getHandle(id, runId).signal('swap');
  await runtime.approve((await runtime.pending(id))[0]);
  const idOf = (amount) => vendor.effects.findIndex((effect) => effect.amount === amount) + 1;
  expect((await runtime.ended(id)).output).toEqual([
    { id: idOf(1) },
    `[{"id":${idOf(100)}}]`,
    { id: idOf(2) },
    { id: 4 },
  ]);
  expect(vendor.effects).toHaveLength(4);

  await expect.poll(() => runtime.events(id, 'history.archived')).toHaveLength(2);
  writeFileSync(join(folder, 'run.jsonl'), await exported(runtime.client, id, { content: true }));
  expect((await assertReplays(runtime.service.catalog.config, [join(folder, 'run.jsonl')]))[0]).toMatchObject({
    histories: 2,
  });
});

test('a run that ends, by a revoke in its own sleep or by returning, takes its children with it', async ({
  start,
  expect,
}) => {
  const runtime = await start(
    defineAgent({ name: 'agent', workflow: 'sleeps', agents: [childOf({}, { approval: 'call' })] }),
    { config },
  );
  const sleeping = await runtime.run('agent', 'Sleep.');
  await runtime.client.runs.revoke(sleeping.id);
  const returning = await runtime.client.runs.launch({ agent: 'agent', input: 'Return.' });
  for (const { id } of [sleeping, returning]) {
    await runtime.ended(id);
    await expect.poll(() => runtime.events(id, 'history.archived')).toHaveLength(1);
    expect((await runtime.client.runs.list({ under: id })).runs).toMatchObject([{ status: 'revoked' }]);
  }
});

test('a workflow that nothing exports is named at start-up', async ({ start, expect }) => {
  const lost = defineAgent({ name: 'agent', workflow: 'misspelt' });
  await expect(start(lost)).rejects.toThrow(/No module exports the workflow "misspelt"/);
  await expect(start(lost, { config })).rejects.toThrow(/'misspelt'.* was not found/);
});

test('an AI SDK tool set is adopted as it is, with its needsApproval', async ({ start, expect }) => {
  const amount = { type: 'object', properties: { amount: { type: 'number' } }, required: ['amount'] };
  const tools = aiSdkTools({
    pay: tool({
      inputSchema: jsonSchema(amount),
      needsApproval: async (args) => args.amount > 5,
      execute: (args, { abortSignal }) => [args.amount, abortSignal.aborted],
    }),
    count: tool({
      inputSchema: z.object({}),
      async *execute() {
        yield* [1, 2];
      },
      toModelOutput: ({ output }) => ({ type: 'text', value: `counted ${output}` }),
    }),
  });
  const runtime = await start(agent(tools, [[pay(1), pay(9), pay('x'), { tool: 'count' }], report]));
  const { id } = await runtime.run('agent', 'Go.');
  const pending = await runtime.pending(id);
  expect(pending).toMatchObject([{ args: { amount: 9 } }]);
  await runtime.approve(pending[0]);
  expect(JSON.parse((await runtime.ended(id)).output)).toEqual([
    [1, false],
    [9, false],
    expect.stringMatching(/not valid/),
    'counted 2',
  ]);
});

test('each question is asked under its own rule, and a call may fail before it is awaited', async ({
  start,
  expect,
}) => {
  const tools = [vendorTool({}, { approval: 'call', run: () => 1 })];
  const runtime = await start(defineAgent({ name: 'agent', workflow: 'asksTwice', tools }), { config });
  const { id } = await runtime.client.runs.launch({ agent: 'agent', input: 'Go.' });
  const next = () => runtime.waitingFor(id, 'approval').then(async () => (await runtime.pending(id))[0]);
  const question = await next();
  expect(question.covers).toMatch(/^This one question/);
  await runtime.approve(question);
  await (await runtime.clientOf('treasurer', ['finance'])).approvals.deny((await next()).id);
  const payment = await next();
  await runtime.client.approvals.approve(payment.id, { digest: payment.digest, args: { amount: 20 } });
  expect((await runtime.ended(id)).output).toEqual([true, false, 'unknown_tool', 'unknown_tool', { amount: 20 }]);
});

test("a team's client signals and queries through the codec, and a result that is no JSON fails the run", async ({
  start,
  expect,
}) => {
  const runtime = await start(defineAgent({ name: 'agent', workflow: 'listens' }), { config });
  const { id } = await runtime.client.runs.launch({ agent: 'agent', input: 'Go.' });
  const { connection, workflow: plain } = runtime.temporal.client;
  const handle = new Client({ connection, dataConverter: dataConverterOf(runtime.trail) }).workflow.getHandle(id);
  await expect.poll(() => handle.signal('say', 'marker-5e1').then(() => handle.query('heard'))).toBe('marker-5e1');
  const history = await plain.getHandle(id).fetchHistory();
  expect(Buffer.from(proto.temporal.api.history.v1.History.encode(history).finish()).includes('marker')).toBe(false);
  await handle.signal('go');
  expect(await runtime.ended(id)).toMatchObject({ status: 'failed', error: expect.stringMatching(/BigInt/) });
});

test('a workflow that names a tool as a sub-agent is refused, and nothing is admitted', async ({ start, expect }) => {
  const tools = [vendorTool({}, { input: z.object({}) })];
  const runtime = await start(defineAgent({ name: 'agent', workflow: 'mistakesATool', tools }), { config });
  expect(await runtime.run('agent', 'Go.')).toMatchObject({
    status: 'failed',
    error: 'There is no sub-agent named "pay".',
    usage: { calls: 0 },
  });
});
