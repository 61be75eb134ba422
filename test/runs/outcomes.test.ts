import { ToolError } from 'ledgerun';
import { describe } from 'vitest';
import { z } from 'zod';
import { agent, latch, onBothStores, pay, report, test } from '../support/runtime.js';
import { post, startVendor, vendorTool } from '../support/vendor.js';

const kinds = { read: { effect: 'read' }, idempotent: { idempotent: true }, other: {} };

describe('the outcome table', () => {
  test.concurrent.for([
    ['read', [404], ['failed'], 'failed', 0],
    ['read', [503], ['failed', 'failed', 'failed', 'failed'], 'failed', 0],
    ['read', ['drop', 'ok'], ['failed', 'succeeded'], 'succeeded', 2],
    ['idempotent', [404], ['failed'], 'failed', 0],
    ['idempotent', [503], ['unknown', 'unknown', 'unknown', 'unknown'], 'unknown', 0],
    ['idempotent', ['drop', 409, 'ok'], ['unknown', 'unknown', 'succeeded'], 'succeeded', 1],
    ['idempotent', ['drop', 401], ['unknown', 'unknown'], 'unknown', 1],
    ['other', [404], ['failed'], 'failed', 0],
    ['other', [429, 'ok'], ['failed', 'succeeded'], 'succeeded', 1],
    ['other', [503], ['unknown'], 'unknown', 0],
    ['other', ['drop'], ['unknown'], 'unknown', 1],
  ])('%s, answered %j', async ([kind, plan, outcomes, status, effects], { start, expect }) => {
    const vendor = await startVendor(...plan);
    const runtime = await start(agent(vendorTool(vendor, kinds[kind])));
    const run = await runtime.run('agent', 'Go.');
    const [operation] = await runtime.tools(run.id);
    expect(operation.calls.map(({ outcome }) => outcome)).toEqual(outcomes);
    expect([operation.status, run.status]).toEqual([status, status === 'unknown' ? 'waiting' : 'completed']);
    expect(vendor.requests.map(({ callId }) => callId)).toEqual(operation.calls.map(({ id }) => id));
    expect(vendor.effects).toHaveLength(effects);
  });
});

test('a retry names the call that it repeats and why, keeps the key, and honours Retry-After', async ({
  start,
  expect,
}) => {
  const vendor = await startVendor([429, { 'retry-after': '1' }], 'drop', 'ok');
  const runtime = await start(agent(vendorTool(vendor, { idempotent: true, externalPrincipal: 'vendor-prod' })));
  const { id } = await runtime.run('agent', 'Go.');
  const prepared = (await runtime.events(id, 'call.prepared')).filter(({ data }) => data.kind === 'tool');
  const [first, second] = prepared.map(({ data }) => data);
  const same = {
    operationId: first.operationId,
    idempotencyKey: vendor.requests[0].key,
    externalPrincipal: 'vendor-prod',
  };
  expect(prepared.map(({ data }) => data)).toMatchObject([
    { ...same, attempt: 1 },
    { ...same, attempt: 2, retriesCallId: first.callId, retryReason: 'rate_limit' },
    { ...same, attempt: 3, retriesCallId: second.callId, retryReason: 'connection' },
  ]);
  expect(Date.parse(prepared[1].time) - Date.parse(prepared[0].time)).toBeGreaterThanOrEqual(1000);
  const [{ calls }] = await runtime.tools(id);
  expect(calls.map(({ vendorRequestId }) => vendorRequestId)).toEqual(['req_1', null, 'req_3']);
});

test('a write that does not say how to read its errors is unknown after any but a ToolError', async ({
  start,
  expect,
}) => {
  const vendor = await startVendor('ok', 404);
  const run = async ({ amount }) => {
    if (amount === 0) throw new ToolError('Nothing to pay.');
    await post(vendor.url, { charge: amount });
    await post(vendor.url, { receipt: amount });
  };
  const runtime = await start(agent(vendorTool(vendor, { classifyError: undefined, run }), [[pay(0), pay(1)], report]));
  const { id } = await runtime.run('agent', 'Go.');
  await expect
    .poll(async () => Object.fromEntries((await runtime.tools(id)).map(({ step, status }) => [step, status])))
    .toEqual({ 1.1: 'failed', 1.2: 'unknown' });
});

test('a key that the vendor may have forgotten is not used again', async ({ start, expect }) => {
  const vendor = await startVendor('drop', 'ok');
  const runtime = await start(agent(vendorTool(vendor, { idempotent: true, retry: { delay: 20, keyTtl: 1 } })));
  const run = await runtime.run('agent', 'Go.');
  expect(await runtime.tools(run.id)).toMatchObject([{ status: 'unknown', denial: 'unsafe_retry' }]);
  expect(vendor.requests).toHaveLength(1);
});

test('a write whose result is unusable still counts as done', async ({ start, expect }) => {
  const circular = {};
  circular.self = circular;
  const run = ({ amount }) => (amount === 1 ? circular : { id: 'text' });
  const tool = vendorTool({}, { output: z.object({ id: z.number() }), run });
  const runtime = await start(agent(tool, [[pay(1), pay(2)], report]));
  const { id, output } = await runtime.run('agent', 'Go.');
  expect(JSON.parse(output)).toEqual(Array(2).fill(expect.stringMatching(/^The call succeeded, so do not repeat it/)));
  expect((await runtime.tools(id)).map(({ status }) => status)).toEqual(['succeeded', 'succeeded']);
});

onBothStores('an unknown outcome', (database) => {
  async function timeOut(start, fields) {
    const slow = latch();
    const vendor = await startVendor(() => slow.opened);
    const tool = vendorTool(vendor, { timeout: 50, run: (args) => post(vendor.url, args), ...fields });
    const runtime = await start(agent(tool), { databaseUrl: await database() });
    const run = await runtime.run('agent', 'Go.');
    return { vendor, runtime, run, answer: slow.open };
  }

  test('is settled by the late result, with no retry', async ({ start, expect }) => {
    const { vendor, runtime, run, answer } = await timeOut(start);
    expect(run.waitingFor).toEqual(['settlement']);
    answer('ok');
    expect(await runtime.ended(run.id)).toMatchObject({ status: 'completed', output: '[{"id":1}]', unsettled: [] });
    expect(vendor.requests).toHaveLength(1);
  });

  test('is settled by a person, once, and a late result that contradicts them is flagged', async ({
    start,
    expect,
  }) => {
    const { runtime, run, answer } = await timeOut(start);
    const settle = (outcome) =>
      runtime.client.writes.settle(run.unsettled[0], { outcome, reason: 'Not in the dashboard.' });
    expect(await settle('failed')).toMatchObject({ status: 'failed', settlement: { by: { kind: 'person' } } });
    await expect(settle('succeeded')).rejects.toMatchObject({ code: 'conflict' });
    expect((await runtime.ended(run.id)).output).toMatch(/had no effect.*Not in the dashboard/);
    answer('ok');
    await expect.poll(async () => (await runtime.client.runs.get(run.id)).contradicted).toEqual(run.unsettled);
  });

  test('is settled by what reconcile finds', async ({ start, expect }) => {
    const reconcile = (args, { idempotencyKey }) => ({ found: true, result: { ...args, idempotencyKey } });
    const { runtime, run } = await timeOut(start, { reconcile });
    const [{ idempotencyKey }] = await runtime.tools(run.id);
    expect(JSON.parse(run.output)).toEqual([{ amount: 1, idempotencyKey }]);
  });

  test('goes to a person, with the evidence, if reconcile finds nothing', async ({ start, expect }) => {
    const { runtime, run } = await timeOut(start, { reconcile: () => ({ found: false, evidence: 'No such charge.' }) });
    expect(await runtime.tools(run.id)).toMatchObject([
      { status: 'unknown', reconcile: { evidence: 'No such charge.' } },
    ]);
    await runtime.client.writes.settle(run.unsettled[0], {
      outcome: 'succeeded',
      result: { id: 7 },
      reason: 'It came late.',
    });
    expect((await runtime.ended(run.id)).output).toBe('[{"id":7}]');
  });
});
