// Schemas that make something else of what they are given.
import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { sensitive } from 'ledgerun';
import { assertReplays } from 'ledgerun/testing';
import { z } from 'zod';
import { archived, exported } from '../support/exports.js';
import { agent, pay, report, test } from '../support/runtime.js';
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
  const input = z.object({ amount: z.number(), currency: z.string().default('EUR'), reference: generated });
  const script = [pay(1), pay(2), { tool: 'pay', args: { amount: 1, currency: 'EUR' } }, report];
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
