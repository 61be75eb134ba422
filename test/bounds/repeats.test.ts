import { z } from 'zod';
import { startCluster } from '../support/cluster.js';
import { agent, latch, onBothStores, pay, report, test } from '../support/runtime.js';
import { startVendor, vendorTool } from '../support/vendor.js';

const keyed = {
  input: z.object({ amount: z.number(), invoice: z.string().default('A') }),
  key: ({ invoice }) => invoice,
};

onBothStores('a repeated write', (database) => {
  test('after a dropped reply makes one charge, in this run and in a second on the ticket, unless a person allows more', async ({
    start,
    expect,
  }) => {
    const vendor = await startVendor('drop', 'ok');
    const runtime = await start(agent(vendorTool(vendor), [pay(1), pay(1), report]), { databaseUrl: await database() });
    const first = await runtime.run('agent', 'Go.', { work: 'T-1' });
    const second = await runtime.run('agent', 'Go.', { work: 'T-1' });
    expect(await runtime.tools(second.id)).toMatchObject([{ queued: 'write_unknown' }]);
    expect(second.waitingFor).toEqual(['settlement']);
    await runtime.client.writes.settle(first.unsettled[0], { outcome: 'succeeded', reason: 'It is on the statement.' });

    const earlier = { runId: first.id, operationId: first.unsettled[0] };
    await expect.poll(() => runtime.pending()).toMatchObject([{ earlier }, { earlier }]);
    expect(vendor.effects).toHaveLength(1);
    await runtime.approve((await runtime.pending(first.id))[0]);
    await runtime.ended(first.id);
    expect(vendor.effects).toHaveLength(2);

    // Whoever approves the other request was told of one charge, and now there are two.
    await runtime.approve((await runtime.pending(second.id))[0]);
    await expect
      .poll(() => runtime.pending(second.id))
      .toMatchObject([{ askedAgain: expect.stringMatching(/made since/) }]);
    expect(vendor.effects).toHaveLength(2);
  });

  test('with a key is made once by many runs on many workers, and all get its result', async ({
    defer,
    folder,
    expect,
  }) => {
    const answer = latch();
    const vendor = await startVendor(() => answer.opened);
    const cluster = await startCluster({ defer, folder }, [agent(vendorTool(vendor, keyed))], await database());
    await Promise.all([cluster.addWorker(), cluster.addWorker()]);
    const runs = await Promise.all(
      Array.from({ length: 8 }, () => cluster.client.runs.launch({ agent: 'agent', input: 'Go.', work: 'T-1' })),
    );
    await expect.poll(async () => (await cluster.client.writes.list()).operations).toHaveLength(8);
    answer.open('ok');
    const outputs = await Promise.all(runs.map(async ({ id }) => JSON.parse((await cluster.ended(id)).output)[0]));
    expect(outputs.filter((output) => /^This was done before[\s\S]*\{"id":1\}$/.test(output))).toHaveLength(7);
    expect(vendor.requests).toHaveLength(1);
  });
});

test.concurrent.for([
  ['a key with other arguments goes to a person', keyed, [1, 2], 'waiting', [1]],
  ['an irreversible write without a key goes to a person', {}, [1, 1], 'waiting', [1]],
  ['a repeatable one runs', { repeatable: true }, [1, 1], 'completed', [1, 1]],
  ['a reversible one runs, so that A, B, A leaves A', { effect: 'reversible' }, [1, 2, 1], 'completed', [1, 2, 1]],
])('%s', async ([, fields, amounts, status, effects], { start, expect }) => {
  const vendor = await startVendor();
  const runtime = await start(agent(vendorTool(vendor, fields), [...amounts.map(pay), report]));
  expect((await runtime.run('agent', 'Go.')).status).toBe(status);
  expect(vendor.effects.map(({ amount }) => amount)).toEqual(effects);
});

test('a write is no repeat after a failure, under other work, without work, or for another tenant', async ({
  start,
  expect,
}) => {
  const vendor = await startVendor(404, 'ok');
  const runtime = await start(agent(vendorTool(vendor)));
  for (const work of ['T-1', 'T-1', 'T-2', undefined, undefined])
    expect((await runtime.run('agent', 'Go.', { work })).status).toBe('completed');
  const { runs } = await runtime.clientOf('neighbour', ['launcher'], 'other');
  await runs.wait((await runs.launch({ agent: 'agent', input: 'Go.', work: 'T-1' })).id);
  expect(vendor.effects).toHaveLength(5);
});

test('a write in doubt is not repeated under another account', async ({ start, expect }) => {
  const vendor = await startVendor('drop');
  const payer = (externalPrincipal) =>
    agent(vendorTool(vendor, { idempotent: true, externalPrincipal, retry: { delay: '3s' } }));
  const before = await start(payer('old'));
  const { id } = await before.client.runs.launch({ agent: 'agent', input: 'Go.' });
  await before.client.runs.wait(id, { until: ({ usage }) => usage.errors > 0 });
  await before.stop();
  const after = await start(payer('new'));
  await after.waitingFor(id, 'settlement');
  expect(await after.tools(id)).toMatchObject([{ denial: 'unsafe_retry' }]);
});

test('a write to another account is not taken for done', async ({ start, expect }) => {
  const vendor = await startVendor();
  const payer = (name) => agent(vendorTool(vendor, { ...keyed, externalPrincipal: name }), undefined, { name });
  const runtime = await start([payer('staging'), payer('production')]);
  await runtime.run('staging', 'Go.', { work: 'T-1' });
  expect((await runtime.run('production', 'Go.', { work: 'T-1' })).waitingFor).toEqual(['approval']);
});
