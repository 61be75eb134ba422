// Schemas that make something else of what they are given.
import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { sensitive } from 'ledgerun';
import { assertReplays } from 'ledgerun/testing';
import { z } from 'zod';
import { archived, exported } from '../support/exports.js';
import { agent, onBothStores, pay, report, test } from '../support/runtime.js';
import { startVendor, vendorTool } from '../support/vendor.js';

const cents = z.number().transform((usd) => usd * 100);
const day = z.iso.date().transform((text) => new Date(text));
const generated = z.string().default(() => randomUUID());
const dated = { tool: 'pay', args: { amount: 5, on: '2027-01-04' } };

test.concurrent('beside a date, too, each attempt sends what was approved, on any worker', async ({
  start,
  expect,
}) => {
  const vendor = await startVendor(() => (sent.length < 3 ? 503 : 'ok'));
  const sent = [];
  const deploy = (rate) => {
    const input = z.object({
      amount: z.number().transform((usd) => usd * rate),
      on: day,
      reference: z.string().default(() => randomUUID()),
      at: z
        .string()
        .default(`${rate}`)
        .transform(() => new Date()),
    });
    const tool = vendorTool(vendor, { input, approval: 'call', idempotent: true });
    const run = (args, context) => sent.push(args) && tool.run(args, context);
    return start(agent({ ...tool, run }, [dated, report]));
  };
  const before = await deploy(100);
  const { id } = await before.run('agent', 'Go.');
  await before.stop();
  const after = await deploy(1000);
  const [request] = await after.pending(id);
  expect(request.args).toMatchObject({ amount: 500, on: '2027-01-04T00:00:00.000Z' });
  await after.approve(request);
  await after.ended(id);
  const approved = { ...request.args, on: new Date(request.args.on), at: new Date(request.args.at) };
  expect(sent).toEqual([approved, approved, approved]);
});

test.concurrent('an edit that the schema changes waits for a yes to what it has become', async ({ start, expect }) => {
  const vendor = await startVendor();
  const runtime = await start(agent(vendorTool(vendor, { input: z.object({ amount: cents }), approval: 'call' })));
  const { id } = await runtime.run('agent', 'Go.');
  const edit = ({ id, digest }, args) => runtime.client.approvals.approve(id, { digest, args });
  const [first] = await runtime.pending(id);
  const second = await edit(first, first.args);
  expect(second).toMatchObject({ status: 'pending', args: { amount: 10_000 }, approvedBy: [] });
  await runtime.approve(await edit(second, { amount: 2 }));
  await runtime.ended(id);
  expect(vendor.effects).toEqual([{ amount: 200 }]);
});

test.concurrent('an edit with a misspelt field approves nothing', async ({ start, expect }) => {
  const input = z.object({ amount: z.number(), dryRun: z.boolean().default(false) });
  const runtime = await start(agent(vendorTool({}, { input, approval: 'call' })));
  const [{ id, digest }] = await runtime.pending((await runtime.run('agent', 'Go.')).id);
  const args = { amount: 1, dry_run: true };
  expect(await runtime.client.approvals.approve(id, { digest, args })).toMatchObject({
    status: 'pending',
    approvedBy: [],
  });
});

test.concurrent('an undo gets the values that were sent', async ({ start, expect }) => {
  const seen = [];
  const input = z.object({ amount: cents, on: day, reference: generated });
  const keep = (args) => seen.push(args);
  const runtime = await start(agent(vendorTool({}, { input, run: keep, undo: keep }), [dated, report]));
  const undo = await runtime.client.runs.undo((await runtime.run('agent', 'Go.')).id, {});
  await runtime.client.runs.wait(undo.id);
  await runtime.approve((await runtime.pending(undo.id))[0]);
  await runtime.ended(undo.id);
  expect(seen).toEqual([{ amount: 500, on: new Date('2027-01-04'), reference: expect.any(String) }, seen[0]]);
});

test.concurrent('a generated default makes no call another: to the gate, a replay or a fork', async ({
  start,
  folder,
  expect,
}) => {
  const vendor = await startVendor();
  const input = z.object({
    amount: z.number(),
    currency: z.string().default('EUR'),
    reference: generated,
    at: z.number().default(Date.now),
  });
  const script = [pay(1), pay(2), { tool: 'pay', args: { amount: 1, currency: 'EUR', stray: true } }, report];
  const agents = [agent(vendorTool(vendor, { input }), script)];
  const runtime = await start(agents);
  const { id } = await runtime.run('agent', 'Go.');
  const [repeat] = await runtime.pending(id);
  expect([vendor.effects.length, repeat.earlier?.runId]).toEqual([2, id]);
  await runtime.client.approvals.deny(repeat.id);
  await archived(expect, runtime, id);

  const file = join(folder, 'run.jsonl');
  writeFileSync(file, await exported(runtime.client, id, { content: true }));
  await assertReplays({ agents }, [file]);
  const { steps } = await runtime.fork(id, { at: '1' });
  expect(
    steps
      .filter(({ kind }) => kind === 'tool')
      .map(({ played }) => played)
      .slice(0, 2),
  ).toEqual(['recorded', 'recorded']);
});

test.concurrent('a call that has become dearer is asked about again', async ({ start, expect }) => {
  let usd = 1;
  const vendor = await startVendor();
  const runtime = await start(agent(vendorTool(vendor, { approval: 'call', usd: () => usd })));
  const { id } = await runtime.run('agent', 'Go.');
  usd = 9;
  await runtime.approve((await runtime.pending(id))[0]);
  await expect
    .poll(() => runtime.pending(id))
    .toMatchObject([{ usd: 9, askedAgain: expect.stringContaining('price') }]);
  expect(vendor.requests).toEqual([]);
});

test.concurrent('a context is transformed once, or the launch is refused', async ({ start, expect }) => {
  const context = z.object({ email: z.string().toLowerCase(), trace: generated });
  const look = vendorTool({}, { effect: 'read', run: (_, run) => run.context });
  const child = agent(look, undefined, { name: 'child', context });
  const runtime = await start([
    agent(look, [[pay(1), { tool: 'child', args: { task: 'Go.' } }], report], { context, agents: [child] }),
    agent([], ['Done.'], { name: 'twice', context: z.object({ amount: cents }) }),
  ]);
  const [own, below] = JSON.parse((await runtime.run('agent', 'Go.', { context: { email: 'A@B.example' } })).output);
  expect([own.email, JSON.parse(below)]).toEqual(['a@b.example', [own]]);
  await expect(runtime.run('twice', 'Go.', { context: { amount: 5 } })).rejects.toThrow(
    /changes or refuses its own result/,
  );
});

test.concurrent('a sensitive value is no id for the journal', async ({ start, expect }) => {
  const input = z.object({ iban: sensitive(z.string()), order: z.string() });
  const tool = vendorTool({}, { input, ids: ['iban', 'order'], run: (args) => args });
  const runtime = await start(agent(tool, [{ tool: 'pay', args: { iban: 'DE0212030', order: 'o-17' } }, report]));
  const events = JSON.stringify(await runtime.events((await runtime.run('agent', 'Go.')).id));
  expect([events.includes('o-17'), events.includes('DE0212030')]).toEqual([true, false]);
});

class Money {
  constructor(cents) {
    this.cents = cents;
  }
}

test.concurrent.for(['call', { scope: 'run', admits: ({ amount }) => amount.cents <= 100 }])(
  'an object that comes out differently is not sent under the approval of the first (%#)',
  async (approval, { start, expect }) => {
    let rate = 100;
    const vendor = await startVendor();
    const input = z.object({ amount: z.number().transform((usd) => new Money(usd * rate)) });
    const runtime = await start(agent(vendorTool(vendor, { input, approval })));
    const { id } = await runtime.run('agent', 'Go.');
    rate = 999;
    await runtime.approve((await runtime.pending(id))[0]);
    await expect.poll(() => runtime.pending(id)).toMatchObject([{ args: { amount: { cents: 999 } } }]);
    expect(vendor.requests).toEqual([]);
    await runtime.approve((await runtime.pending(id))[0]);
    await runtime.ended(id);
    expect(vendor.effects).toEqual([{ amount: { cents: 999 } }]);
  },
);

test.concurrent('an object that is never the same is refused', async ({ start, expect }) => {
  const vendor = await startVendor();
  const input = z.object({ amount: z.number().transform(() => new Money(Math.random())) });
  const runtime = await start(agent(vendorTool(vendor, { input, approval: 'call' })));
  const { id } = await runtime.run('agent', 'Go.');
  for (let asked = 0; asked < 2; asked++) {
    await expect.poll(() => runtime.pending(id)).toHaveLength(1);
    await runtime.approve((await runtime.pending(id))[0]);
  }
  expect([(await runtime.ended(id)).output, vendor.requests]).toEqual([expect.stringMatching(/another object/), []]);
});

onBothStores('a repeat', (database) => {
  test.concurrent('is known by what the model wrote, and by what the schema made of it', async ({ start, expect }) => {
    const vendor = await startVendor();
    const input = z.object({
      amount: z.number(),
      reference: z
        .string()
        .optional()
        .transform((given) => given ?? randomUUID()),
    });
    const copying = () => ({ tool: 'pay', args: vendor.effects[0] });
    const runtime = await start(agent(vendorTool(vendor, { input }), [[pay(1), pay(1)], copying, report]), {
      databaseUrl: await database(),
    });
    const { id } = await runtime.client.runs.launch({ agent: 'agent', input: 'Go.' });
    for (let repeat = 0; repeat < 2; repeat++) {
      await expect.poll(() => runtime.pending(id)).toMatchObject([{ earlier: { runId: id } }]);
      await runtime.client.approvals.deny((await runtime.pending(id))[0].id);
    }
    await runtime.ended(id);
    expect([vendor.effects.length, (await runtime.client.verify()).faults]).toEqual([1, []]);
  });
});

test.concurrent('an answer keeps what its schema makes of it', async ({ start, expect }) => {
  const output = z.object({
    total: z.string().transform(BigInt),
    tags: z.array(z.string()).transform((tags) => new Set(tags)),
  });
  const runtime = await start(agent([], ['{"total":"12","tags":["a","a"]}'], { output }));
  expect((await runtime.run('agent', 'Go.')).output).toEqual({ total: '12', tags: ['a'] });
});

test.concurrent.for(['a person', 'a hook'])(
  'a result that %s settles is masked like any other',
  async (who, { start, expect }) => {
    const result = { iban: 'DE0212030' };
    const reconcile = who === 'a hook' ? () => ({ found: true, result }) : undefined;
    const output = z.object({ iban: sensitive(z.string()) });
    const runtime = await start(agent(vendorTool(await startVendor('drop'), { output, reconcile })));
    const { id, unsettled } = await runtime.run('agent', 'Go.');
    if (!reconcile) await runtime.client.writes.settle(unsettled[0], { outcome: 'succeeded', result, reason: 'Seen.' });
    expect((await runtime.ended(id)).output).toMatch(/iban.*\[masked\]/);
  },
);
