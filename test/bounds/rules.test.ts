import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { agent, onBothStores, pay, report, test } from '../support/runtime.js';
import { startVendor, vendorTool } from '../support/vendor.js';

const forbidden = { code: 'forbidden' };
const yes = (client, { id, digest }, args?) => client.approvals.approve(id, { digest, args });

onBothStores('a rule', (database) => {
  test('with roles, a quorum and "not the initiator" counts different people who meet it', async ({
    start,
    expect,
  }) => {
    const vendor = await startVendor();
    const approval = { roles: ['finance'], quorum: 2, notInitiator: true };
    const runtime = await start(agent(vendorTool(vendor, { approval })), { databaseUrl: await database() });
    const [launcher, a, aAgain, b, c] = await Promise.all(
      ['launcher', 'a', 'a', 'b', 'c'].map((name) => runtime.clientOf(name, ['launcher', 'finance'])),
    );
    const { id } = await launcher.runs.wait((await launcher.runs.launch({ agent: 'agent', input: 'Go.' })).id);
    const [request] = await runtime.pending(id);
    await expect(yes(launcher, request)).rejects.toMatchObject(forbidden);
    await expect(yes(runtime.client, request)).rejects.toMatchObject(forbidden);
    await expect(runtime.client.approvals.deny(request.id)).rejects.toMatchObject(forbidden);
    await yes(a, request);
    expect(await yes(aAgain, request)).toMatchObject({ status: 'pending', approvedBy: [{ name: 'a' }] });
    await a.approvals.withdraw(request.id);
    expect(await yes(b, request)).toMatchObject({ status: 'pending', approvedBy: [{ name: 'b' }] });
    expect(vendor.requests).toEqual([]);
    await yes(c, request);
    await runtime.ended(id);
    expect(vendor.effects).toHaveLength(1);
  });

  test('holds against approve, approve again and revoke at the moment of expiry', async ({ start, expect }) => {
    const vendor = await startVendor();
    const tool = vendorTool(vendor, { approval: { expires: '1500ms' } });
    const runtime = await start(agent(tool, [({ input }) => pay(Number(input)), report]), {
      databaseUrl: await database(),
    });
    const race = async (amount) => {
      const { id } = await runtime.run('agent', String(amount));
      const [request] = (await runtime.client.approvals.list({ run: id })).approvals;
      await new Promise((resolve) => setTimeout(resolve, Date.parse(request.expiresAt) - Date.now() - 10 * amount));
      const answers = await Promise.allSettled([
        runtime.approve(request),
        runtime.approve(request),
        amount % 2 && runtime.client.runs.revoke(id),
      ]);
      for (const { reason } of answers) if (reason) expect(reason.code).toBe('conflict');
      await runtime.temporal.client.workflow.getHandle(id).result();
      const approved = answers.slice(0, 2).some(({ status }) => status === 'fulfilled');
      expect(vendor.effects.filter((effect) => effect.amount === amount).length).toBeLessThanOrEqual(Number(approved));
      return id;
    };
    await runtime.replay(await Promise.all(Array.from({ length: 12 }, (_, amount) => race(amount))));
  });
});

test('a token without the role approver decides nothing', async ({ start, expect }) => {
  const runtime = await start(agent(vendorTool(await startVendor('drop'), { approval: 'call' })));
  const platform = await runtime.clientOf('platform');
  const { id } = await runtime.run('agent', 'Go.');
  const [request] = await runtime.pending(id);
  await expect(yes(platform, request)).rejects.toMatchObject(forbidden);
  await runtime.approve(request);
  const { unsettled } = await runtime.waitingFor(id, 'settlement');
  await expect(platform.writes.settle(unsettled[0], { outcome: 'failed', reason: 'A guess.' })).rejects.toMatchObject(
    forbidden,
  );
});

const bySize = ({ amount }) =>
  amount > 1000 ? { deny: 'Too large.' } : amount > 100 ? { roles: ['finance'] } : amount > 10 ? 'call' : 'none';

test('a rule may depend on the arguments, and deny outright', async ({ start, expect }) => {
  const vendor = await startVendor();
  const runtime = await start(agent(vendorTool(vendor, { approval: bySize }), [[pay(1), pay(5000)], report]));
  expect((await runtime.run('agent', 'Go.')).output).toBe('[{"id":1},"The call was denied by policy: Too large."]');
});

test('edited arguments are validated and ruled on again, get a new digest, and the model is told', async ({
  start,
  expect,
}) => {
  const vendor = await startVendor();
  const runtime = await start(agent(vendorTool(vendor, { approval: bySize }), [pay(50), report]));
  const { id } = await runtime.run('agent', 'Go.');
  const [first] = await runtime.pending(id);
  await expect(yes(runtime.client, first, { amount: 'much' })).rejects.toThrow(/not valid. amount/);
  await expect(yes(runtime.client, first, { amount: 5000 })).rejects.toThrow(/Too large/);
  const second = await yes(runtime.client, first, { amount: 500 });
  expect(second).toMatchObject({ status: 'pending', roles: ['finance'], args: { amount: 500 } });
  expect(second.digest).not.toBe(first.digest);
  await expect(runtime.approve(first)).rejects.toMatchObject({ code: 'conflict' });
  expect(await runtime.pending(id)).toHaveLength(1);

  expect((await yes(await runtime.clientOf('treasurer', ['finance']), second, { amount: 5 })).status).toBe('approved');
  expect(JSON.parse((await runtime.ended(id)).output)).toEqual([
    'A person changed the arguments to {"amount":5}.\n{"id":1}',
  ]);
  expect(vendor.effects).toEqual([{ amount: 5 }]);
});

test('a withdrawn approval stops a retry, and covers no later call', async ({ start, expect }) => {
  const vendor = await startVendor([429, { 'retry-after': '2' }]);
  const runtime = await start(
    agent(vendorTool(vendor, { effect: 'reversible', approval: 'run' }), [pay(1), pay(2), report]),
  );
  const { id } = await runtime.run('agent', 'Go.');
  const [request] = await runtime.pending(id);
  await runtime.approve(request);
  await runtime.client.runs.wait(id, { until: ({ usage }) => usage.errors > 0 });
  await runtime.client.approvals.withdraw(request.id, { reason: 'Second thoughts.' });
  const sent = vendor.requests.length;
  await runtime.waitingFor(id, 'approval');
  expect(await runtime.tools(id)).toMatchObject([{ denial: 'withdrawn' }, { status: 'waiting' }]);
  expect(vendor.requests).toHaveLength(sent);
});

test('a grant covers what its giver could approve, in that run alone', async ({ start, expect }) => {
  const vendor = await startVendor();
  const note = vendorTool(vendor, { name: 'note', effect: 'reversible', approval: 'run' });
  const tools = [
    note,
    vendorTool(vendor, { approval: 'call', repeatable: true }),
    vendorTool(vendor, { name: 'wire', approval: { quorum: 2 } }),
  ];
  const child = agent(note, [{ ...pay(9), tool: 'note' }, report], { name: 'child' });
  const script = [
    { ...pay(0), tool: 'note' },
    pay(1),
    [pay(1), pay(2), { tool: 'child', args: { task: 'Go.' } }],
    report,
  ];
  const runtime = await start(agent(tools, script, { agents: [child] }));
  const launch = (client, grants) => client.runs.launch({ agent: 'agent', input: 'Go.', grants });
  await expect(launch(await runtime.clientOf('platform'), ['note'])).rejects.toMatchObject(forbidden);
  await expect(launch(runtime.client, ['pay'])).rejects.toThrow(/exact `args`/);
  await expect(launch(runtime.client, [{ tool: 'wire', args: { amount: 1 } }])).rejects.toMatchObject(forbidden);

  const { id } = await launch(runtime.client, ['note', { tool: 'pay', args: { amount: 1 } }]);
  await expect.poll(async () => (await runtime.pending(id)).map(({ args }) => args.amount).sort()).toEqual([1, 2, 9]);
  expect(vendor.effects).toEqual([{ amount: 0 }, { amount: 1 }]);
  expect(await runtime.events(id, 'approval.granted')).toMatchObject([
    { actor: { kind: 'person' } },
    { data: { scope: 'call' } },
  ]);
});

test('a request shows what changes, the cost so far and the way back', async ({ start, expect }) => {
  let looks = 0;
  const preview = ({ amount }) =>
    ++looks && amount === 1 ? { balance: [10, 9] } : Promise.reject(new Error('No answer.'));
  const tool = vendorTool({}, { approval: 'call', usd: 0.25, preview, wayBack: 'Ask for a refund.' });
  const runtime = await start(agent(tool, [[pay(1), pay(2)], report]), {
    config: { prices: { scripted: { input: 1, output: 1 } } },
  });
  const { id } = await runtime.client.runs.launch({ agent: 'agent', input: 'Go.' });
  await expect.poll(() => runtime.pending(id)).toHaveLength(2);
  expect((await runtime.pending(id)).sort((a, b) => a.args.amount - b.args.amount)).toMatchObject([
    { preview: { balance: [10, 9] }, wayBack: 'Ask for a refund.', usd: 0.25, spent: { usd: 0.000002 } },
    { preview: 'The preview failed: No answer.' },
  ]);
  expect(await runtime.events(id, 'preview.started')).toHaveLength(looks);
});

test('an approver sees the arguments whatever the schema makes of them, and gets what they saw', async ({
  start,
  expect,
}) => {
  const asSet = {
    name: 'set',
    input: z.object({ amount: z.array(z.string()).transform((ids) => new Set(ids)) }),
    run: ({ amount }) => [...amount],
  };
  const inCents = {
    input: z.object({
      amount: z.number().transform((usd) => usd * 100),
      reference: z.string().default(() => randomUUID()),
    }),
    run: (args) => args,
  };
  const tools = [asSet, inCents].map((fields) => vendorTool({}, { approval: 'call', ...fields }));
  const runtime = await start(agent(tools, [[{ ...pay(['prod']), tool: 'set' }, pay(2)], report]));
  const { id } = await runtime.client.runs.launch({ agent: 'agent', input: 'Go.' });
  await expect.poll(() => runtime.pending(id)).toHaveLength(2);
  const [cents, set] = (await runtime.pending(id)).sort((a, b) => a.tool.localeCompare(b.tool));
  expect([set.args, cents.args.amount]).toEqual([{ amount: ['prod'] }, 200]);
  await Promise.all([set, cents].map(runtime.approve));
  expect(JSON.parse((await runtime.ended(id)).output)).toEqual([['prod'], cents.args]);
});

test('a rule cannot admit arguments by comparing them with themselves', async ({ start, expect }) => {
  const approval = (first) => ({ scope: 'run', admits: ({ amount }) => amount === first.amount });
  const runtime = await start(agent(vendorTool({}, { approval })));
  expect((await runtime.run('agent', 'Go.')).output).toMatch(/cannot return `admits`/);
});

test("a grant lasts no longer than the tool's rule allows", async ({ start, expect }) => {
  const runtime = await start(agent(vendorTool({}, { approval: () => ({ scope: 'run', expires: 1 }) })));
  const { id } = await runtime.run('agent', 'Go.', { grants: ['pay'] });
  await runtime.ended(id);
  expect(await runtime.tools(id)).toMatchObject([{ denial: 'expired', calls: [] }]);
});
