import { mkdirSync } from 'node:fs';
import * as fc from 'fast-check';
import { startCluster } from '../support/cluster.js';
import { plannedConfig } from '../support/planned-agents.js';
import { onBothStores, replay, test } from '../support/runtime.js';
import { startVendor } from '../support/vendor.js';

const SEED = Number(process.env.SEED ?? 20270102);
const SCENARIOS = Number(process.env.SCENARIOS ?? 1);

const call = fc.record({
  tool: fc.constantFrom('read', 'idempotent', 'plain', 'approved', 'expiring'),
  // What the vendor does with the first request. With 'kill' it commits, and a worker dies before the answer.
  fate: fc.constantFrom('ok', 'ok', 'ok', 'drop', 429, 500, 404, 'kill'),
  decision: fc.constantFrom('approve', 'approve', 'deny', 'ignore'),
});
const turns = (item) => fc.array(fc.array(item, { minLength: 1, maxLength: 3 }), { minLength: 1, maxLength: 2 });
const plan = (depth) =>
  turns(
    depth === 0
      ? call
      : fc.oneof({ arbitrary: call, weight: 3 }, { arbitrary: fc.record({ child: plan(depth - 1) }), weight: 1 }),
  );
const tree = fc.record({
  plan: plan(2),
  usd: fc.integer({ min: 0, max: 6 }),
  revokeAt: fc.option(fc.integer({ min: 1, max: 4 }), { freq: 2 }),
});
const scenario = fc.noBias(fc.array(tree, { minLength: 16, maxLength: 16 }));

/** Turns a plan into a model's replies, and notes each call under an id of its own. */
function script(turnsOfPlan, treeIndex, calls) {
  const reply = ({ child, tool, fate, decision }) => {
    if (child) return { tool: 'agent', args: { task: script(child, treeIndex, calls) } };
    const id = `c${calls.size}`;
    calls.set(id, { tool, fate, decision, tree: treeIndex });
    return { tool, args: { id, tree: treeIndex, fate } };
  };
  return JSON.stringify(turnsOfPlan.map((turn) => turn.map(reply)));
}

async function play(fixtures, databaseUrl, planned, expect) {
  const calls = new Map();
  const trees = planned.map((one, index) => ({ ...one, input: script(one.plan, index, calls), paid: 0 }));
  const broken = [];
  const chores = [];
  const approved = new Set();
  let kills = 0;

  const vendor = await startVendor(async ({ body, callId }) => {
    const [mine, { tool }] = [trees[body.tree], calls.get(body.id)];
    const fate = vendor.requests.filter((request) => request.body.id === body.id).length === 1 ? body.fate : 'ok';
    if (['approved', 'expiring'].includes(tool) && !approved.has(body.id)) broken.push(`3: ${body.id} had no approval`);
    if (mine.inFlight && !mine.inFlight.includes(callId)) broken.push(`4: ${callId} came after the revoke`);
    if (fate !== 429 && ++mine.paid > mine.usd) broken.push(`5: tree ${body.tree} passed its budget`);
    if (mine.paid === mine.revokeAt) chores.push(revoke(mine));
    const events = cluster.trail.database.sql.selectFrom('events').select('seq');
    if (!(await events.where('body', 'like', `%"callId":"${callId}"%`).executeTakeFirst()))
      broken.push(`1: ${callId} was not on record`);
    if (fate !== 'kill') return fate;
    if (kills < 3) await replaceWorker(kills++ % 2);
    return 'ok';
  });
  const cluster = await startCluster(fixtures, plannedConfig(vendor.url), databaseUrl);
  const { client } = cluster;
  const addWorker = () => cluster.addProcess('planned-worker.js', { url: vendor.url });
  const workers = [addWorker(), addWorker()];
  const replaceWorker = (index) => {
    const killed = workers[index].then((worker) => worker.kill());
    workers[index] = killed.then(addWorker);
    return killed;
  };
  const tooLate = (error) => expect(error.code).toBe('conflict');
  const revoke = async (one) => {
    one.inFlight = (await client.runs.revoke(await one.id).catch(tooLate))?.inFlight;
  };
  const effectsOf = (id) => vendor.effects.filter((effect) => effect.id === id).length;

  /** All that people would do just now. */
  async function attend() {
    for (const { id, digest, args, tool } of await cluster.pending()) {
      const { decision } = calls.get(args.id);
      if (decision === 'approve') approved.add(args.id);
      if (decision === 'approve') await client.approvals.approve(id, { digest }).catch(tooLate);
      else if (decision === 'deny' || tool !== 'expiring') await client.approvals.deny(id).catch(tooLate);
    }
    for (const { id, input } of (await client.writes.list({ status: 'unknown' })).operations) {
      const outcome = effectsOf(JSON.parse(input.excerpt).id) > 0 ? 'succeeded' : 'failed';
      await client.writes.settle(id, { outcome, reason: "From the vendor's ledger." }).catch(tooLate);
    }
    for (const one of trees) {
      const { id, pause } = await client.runs.get(await one.id);
      if (pause) await client.runs.resume(id, { budget: { usd: ++one.usd } }).catch(tooLate);
    }
    const { runs } = await client.runs.list({ limit: 1000 });
    const writes = await Promise.all(['unknown', 'calling'].map((status) => client.writes.list({ status })));
    return [...runs.filter(({ endedAt }) => !endedAt), ...writes.flatMap(({ operations }) => operations)];
  }

  await Promise.all(workers);
  for (const one of trees)
    one.id = client.runs.launch({ agent: 'agent', input: one.input, budget: { usd: one.usd } }).then(({ id }) => id);
  await Promise.all(trees.map(({ id }) => id));
  await expect.poll(attend, { timeout: 120_000, interval: 100 }).toEqual([]);
  await Promise.all([...chores, ...workers]);
  expect(broken).toEqual([]);

  const { runs } = await client.runs.list({ limit: 1000 });
  const operations = (await Promise.all(runs.map(({ id }) => cluster.tools(id)))).flat();
  const byId = new Map(operations.map((operation) => [JSON.parse(operation.input.excerpt).id, operation]));
  for (const [id, { tool, tree: index, fate }] of calls) {
    const status = byId.get(id)?.status;
    if (tool !== 'read') expect(effectsOf(id), `2: the effects of ${id}`).toBe(Number(status === 'succeeded'));
    if (trees[index].inFlight) continue;
    expect(['succeeded', 'failed', 'denied'], `${id} was left undone`).toContain(status);
    const isSure = tool === 'read' || tool === 'idempotent';
    if (isSure && fate !== 404) expect(status, `${id} could have succeeded`).toBe('succeeded');
  }
  for (const one of trees)
    expect((await client.runs.get(await one.id)).status).toBe(one.inFlight ? 'revoked' : 'completed');
  expect((await client.verify()).faults).toEqual([]);
  const completed = runs.filter(({ status }) => status === 'completed').map(({ id }) => id);
  await Promise.all(completed.map((id) => cluster.temporal.client.workflow.getHandle(id).result()));
  await replay(cluster.temporal.client, completed);
  for (const worker of await Promise.all(workers)) await worker.kill();
  return {
    kills,
    revokes: trees.filter(({ inFlight }) => inFlight).length,
    children: runs.length - trees.length,
    effects: vendor.effects.length,
  };
}

onBothStores('random interleavings', (database) => {
  test('keep promises 1 to 5, and every run that may finish does', { timeout: 180_000 * SCENARIOS }, async ({
    defer,
    folder,
    expect,
  }) => {
    let count = 0;
    const property = fc.property(scenario, async (planned) => {
      const own = `${folder}/${count++}`;
      mkdirSync(own);
      // A scenario in which nothing happened would prove nothing.
      for (const [what, times] of Object.entries(
        await play({ defer, folder: own }, await database(), planned, expect),
      )) {
        expect(times, what).toBeGreaterThan(0);
      }
    });
    await fc.assert(property, { seed: SEED, numRuns: SCENARIOS, endOnFailure: true });
  });
});
