import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { agent, onBothStores, pay, report, test } from '../support/runtime.js';
import { startVendor, vendorTool } from '../support/vendor.js';

const asking = (vendor, fields) => vendorTool(vendor, { approval: undefined, ...fields });

onBothStores('an approval', (database) => {
  test('is needed first, binds a digest, and is named by the call that it allows', async ({ start, expect }) => {
    const vendor = await startVendor();
    const tool = asking(vendor, { summary: ({ amount }) => `Pay $${amount}` });
    const runtime = await start(agent(tool), { databaseUrl: await database() });
    const run = await runtime.run('agent', 'Go.', { work: 'CR-1' });
    const [approval] = await runtime.pending(run.id);
    expect(approval).toMatchObject({
      tool: 'pay',
      args: { amount: 1 },
      summary: 'Pay $1',
      scope: 'call',
      work: 'CR-1',
    });
    expect(Date.parse(approval.expiresAt) - Date.parse(approval.requestedAt)).toBe(72 * 3_600_000);
    await expect(runtime.approve({ ...approval, digest: 'other' })).rejects.toMatchObject({ code: 'conflict' });
    expect(vendor.requests).toEqual([]);

    await Promise.all([runtime.approve(approval), runtime.approve(approval)]);
    await expect(runtime.client.approvals.deny(approval.id)).rejects.toMatchObject({ code: 'conflict' });
    expect((await runtime.ended(run.id)).status).toBe('completed');
    expect(await runtime.events(run.id, 'approval.approved')).toMatchObject([
      { actor: { kind: 'person', id: run.initiator.id }, data: { digest: approval.digest, scope: 'call' } },
    ]);
    expect((await runtime.events(run.id, 'call.prepared'))[1].data.approvalId).toBe(approval.id);
    expect(await runtime.events(run.id, 'signal.refused')).toEqual([]);
    expect(vendor.effects).toEqual([{ amount: 1 }]);
  });

  test('of a denied request comes too late, and does not cover the next one', async ({ start, expect }) => {
    const vendor = await startVendor();
    const told = [];
    const script = [pay(1), ({ results }) => told.push(...results) && pay(2), report];
    const runtime = await start(agent(asking(vendor), script), { databaseUrl: await database() });
    const { id } = await runtime.run('agent', 'Go.');
    const [first] = await runtime.pending(id);
    await runtime.client.approvals.deny(first.id, { reason: 'Too little.' });
    await runtime.waitingFor(id, 'approval');
    await expect(runtime.approve(first)).rejects.toMatchObject({ code: 'conflict' });
    expect(await runtime.pending(id)).toMatchObject([{ args: { amount: 2 } }]);
    expect(told).toEqual(['A person denied this call. Reason: Too little.']);
    expect(vendor.requests).toEqual([]);
  });

  test('given the instant that its request is visible never hangs a run', async ({ start, expect }) => {
    const vendor = await startVendor();
    const runtime = await start(agent(asking(vendor)), { databaseUrl: await database() });
    runtime.trail.journal.subscribe(({ events }) => {
      for (const { event } of events) {
        if (event.type === 'approval.requested')
          void runtime.approve({ id: event.data.approvalId, digest: event.data.digest });
      }
    });
    const launch = async () => runtime.ended((await runtime.client.runs.launch({ agent: 'agent', input: 'Go.' })).id);
    for (let batch = 0; batch < 10; batch++) await Promise.all(Array.from({ length: 10 }, launch));
    expect(vendor.effects).toHaveLength(100);
  });

  test('that nobody gives expires, as a denial that the model reads', async ({ start, expect }) => {
    const vendor = await startVendor();
    const runtime = await start(agent(asking(vendor, { approval: { expires: '200ms' } })), {
      databaseUrl: await database(),
    });
    const { id } = await runtime.run('agent', 'Go.');
    expect((await runtime.ended(id)).output).toMatch(/expired/);
    const { approvals } = await runtime.client.approvals.list({ status: 'expired' });
    await expect(runtime.approve(approvals[0])).rejects.toMatchObject({
      code: 'conflict',
      message: expect.stringMatching(/expired/),
    });
    expect(await runtime.events(id, 'approval.expired')).toHaveLength(1);
    expect(vendor.requests).toEqual([]);
  });
});

test('a parked call stays parked when its rule is removed, and a denial holds', async ({ start, expect }) => {
  const vendor = await startVendor();
  const before = await start(agent(asking(vendor)));
  const { id } = await before.run('agent', 'Go.');
  await before.stop();
  const after = await start(agent(vendorTool(vendor, { approval: 'none' })));
  await after.temporal.client.workflow.getHandle(id).signal('approve');
  await expect.poll(() => after.events(id, 'signal.refused')).toHaveLength(1);
  await after.client.approvals.deny((await after.pending(id))[0].id);
  expect((await after.ended(id)).output).toMatch(/denied/);
  expect(await after.events(id, 'call.denied')).toMatchObject([{ data: { reason: 'denied' } }]);
  expect(vendor.requests).toEqual([]);
});

test('a tool that changed after its request asks again, and says why', async ({ start, expect }) => {
  const vendor = await startVendor();
  const before = await start(agent(asking(vendor)));
  const { id } = await before.run('agent', 'Go.');
  await before.stop();
  const input = z.object({ amount: z.number(), currency: z.string().default('EUR') });
  const after = await start(agent(asking(vendor, { input })));
  const [first] = await after.pending(id);
  await after.approve(first);
  await after.waitingFor(id, 'approval');
  const [second] = await after.pending(id);
  expect(second).toMatchObject({ args: { currency: 'EUR' }, askedAgain: expect.stringContaining(first.id) });
  expect(vendor.requests).toEqual([]);
  await after.approve(second);
  await after.ended(id);
  expect(vendor.effects).toEqual([second.args]);
});

test('what is sent is what was shown, even if the schema would now make up another default', async ({
  start,
  expect,
}) => {
  const vendor = await startVendor();
  const input = z.object({ amount: z.number(), reference: z.string().default(() => randomUUID()) });
  const runtime = await start(agent(asking(vendor, { input })));
  const { id } = await runtime.run('agent', 'Go.');
  const [approval] = await runtime.pending(id);
  await runtime.approve(approval);
  await runtime.ended(id);
  expect(vendor.effects).toEqual([approval.args]);
});

test('a reversible tool asks once in each run, also for parallel calls', async ({ start, expect }) => {
  const vendor = await startVendor();
  const runtime = await start(agent(asking(vendor, { effect: 'reversible' }), [[pay(1), pay(2)], pay(3), report]));
  for (const effects of [3, 6]) {
    const { id } = await runtime.run('agent', 'Go.');
    await runtime.client.runs.wait(id, { until: ({ usage }) => usage.steps === 3 });
    const pending = await runtime.pending(id);
    expect(pending).toMatchObject([{ scope: 'run', covers: 'Every pay call in this run: any arguments' }]);
    await runtime.approve(pending[0]);
    await runtime.ended(id);
    expect(vendor.effects).toHaveLength(effects);
  }
});

test('a run approval of an irreversible tool covers only the arguments that its rule admits', async ({
  start,
  expect,
}) => {
  const vendor = await startVendor();
  const approval = { scope: 'run', admits: ({ amount }) => amount <= 50, covers: 'up to $50' };
  const runtime = await start(agent(asking(vendor, { approval }), [pay(10), pay(50), pay(51), report]));
  const { id } = await runtime.run('agent', 'Go.');
  await runtime.approve((await runtime.pending(id))[0]);
  await runtime.waitingFor(id, 'approval');
  expect(await runtime.pending(id)).toMatchObject([{ scope: 'call', args: { amount: 51 } }]);
  expect(vendor.effects).toEqual([{ amount: 10 }, { amount: 50 }]);
});

test('a rule that throws, or gives nonsense, denies', async ({ start, expect }) => {
  const vendor = await startVendor();
  const approval = ({ amount }) => (amount === 1 ? undefined : Promise.reject(new Error('The directory is down.')));
  const runtime = await start(agent(asking(vendor, { approval }), [[pay(1), pay(2)], report]));
  const { id } = await runtime.run('agent', 'Go.');
  expect((await runtime.tools(id)).map(({ denial }) => denial)).toEqual(['policy', 'policy']);
  expect(vendor.requests).toEqual([]);
});

test('a bare approve signal is refused and recorded, whatever it claims', async ({ start, expect }) => {
  const vendor = await startVendor();
  const runtime = await start(agent(asking(vendor)));
  const { id } = await runtime.run('agent', 'Go.');
  const [approval] = await runtime.pending(id);
  const { seq, hash } = (await runtime.events(id)).at(-1);
  const handle = runtime.temporal.client.workflow.getHandle(id);
  for (const payload of [null, 'yes', { on: approval.id, at: { seq, hash } }]) await handle.signal('approve', payload);
  const refusal = {
    actor: { kind: 'unauthenticated' },
    data: { fix: expect.stringContaining(`ledgerun approve ${approval.id}`) },
  };
  await expect.poll(() => runtime.events(id, 'signal.refused')).toMatchObject([refusal, refusal, refusal]);
  expect(await runtime.pending(id)).toHaveLength(1);
  expect(vendor.requests).toEqual([]);
});
