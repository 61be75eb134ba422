import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { sql } from 'kysely';
import { defineAgent } from 'ledgerun';
import { createClient } from 'ledgerun/client';
import { assertReplays } from 'ledgerun/testing';
import { archived, exported } from '../support/exports.js';
import { createDatabase, findPostgres, startPostgres } from '../support/postgres.js';
import { root } from '../support/processes.js';
import { project } from '../support/project.js';
import { agent, latch, temporalAddress, test } from '../support/runtime.js';
import { startVendor, vendorTool } from '../support/vendor.js';

const config = { workflows: `${root}test/support/workflows.ts` };
const payer = (vendor, fields) => defineAgent({ name: 'agent', workflow: 'pays', tools: [vendorTool(vendor, fields)] });

test.skipIf(!findPostgres())(
  "while PostgreSQL is down every request gets 503, and a workflow of one's own stops no worker",
  async ({ start, defer, expect }) => {
    const postgres = await startPostgres();
    defer(postgres.remove);
    const vendor = await startVendor();
    // The admission fails, and with that the worker forgets the run and its keys.
    const crashed = latch();
    let crashing = false;
    const approval = async () => {
      if (!crashing) {
        crashing = true;
        const { database } = runtime.trail;
        const { transaction } = database;
        database.transaction = (locks, work) =>
          transaction(locks, async (...args) => {
            const result = await work(...args);
            if (!locks.some((lock) => lock.startsWith('run_'))) return result;
            database.transaction = transaction;
            await postgres.crash();
            crashed.open();
            return result;
          });
      }
      return 'none';
    };
    const runtime = await start(payer(vendor, { approval }), {
      config,
      databaseUrl: await createDatabase(postgres.url),
    });
    const { id } = await runtime.client.runs.launch({ agent: 'agent', input: 'Go.' });
    await crashed.opened;
    for (const asking of [runtime.client.runs.list(), runtime.client.approvals.list(), runtime.client.runs.get(id)].map(
      (one) => one.catch((error) => error),
    ))
      expect(await asking).toMatchObject({
        code: 'unavailable',
        message: expect.stringMatching(/journal.*not available/),
      });
    await postgres.start();
    expect(await runtime.ended(id)).toMatchObject({ status: 'completed' });
    expect(vendor.requests).toHaveLength(1);
  },
);

test("a damaged run with a workflow of one's own stops no worker", async ({ start, expect }) => {
  const vendor = await startVendor(async () => {
    await sql`update events set hash = 'changed' where run_id like 'run%'`.execute(runtime.trail.database.sql);
    return 'ok';
  });
  const runtime = await start([payer(vendor), agent([], ['Alive.'], { name: 'other' })], { config });
  const { id } = await runtime.client.runs.launch({ agent: 'agent', input: 'Go.' });
  const failure = async () =>
    (await runtime.temporal.client.workflow.getHandle(id).describe()).raw.pendingActivities[0]?.lastFailure;
  await expect.poll(async () => String((await failure())?.encodedAttributes?.data)).toMatch(/ledgerun verify/);
  expect(await runtime.run('other', 'Go.')).toMatchObject({ output: 'Alive.' });
  await runtime.temporal.client.workflow.getHandle(id).terminate();
});

test('a worker that is frozen inside workflow code lives on when it thaws', async ({ folder, defer, expect }) => {
  const { begin } = await project({ folder, defer }, { TEMPORAL_ADDRESS: temporalAddress });
  writeFileSync(
    join(folder, 'ledgerun.config.ts'),
    `export default { agents: [{ name: 'agent', workflow: 'spins' }], workflows: '${config.workflows}' };`,
  );
  const dev = await begin('dev', '--port', '0');
  const client = createClient(dev);
  const launching = client.runs.launch({ agent: 'agent', input: 'Go.' });
  await expect.poll(() => dev.output.stdout).toContain('spinning');
  dev.child.kill('SIGSTOP');
  // Past the five seconds that Temporal's SDK allows by default.
  await setTimeout(5500);
  dev.child.kill('SIGCONT');
  const ended = client.runs.wait((await launching).id, { until: () => false });
  expect(await Promise.race([ended, dev.exited])).toMatchObject({ status: 'completed' });
});

test('an answer that breaks off is an outage to the client, which `wait` outlasts', async ({ defer, expect }) => {
  let requests = 0;
  const server = createServer((_, response) => {
    if (++requests > 2) response.end('{"endedAt":"now"}');
    else response.write('{"id":', () => response.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  defer(() => server.close());
  const client = createClient({ url: `http://127.0.0.1:${server.address().port}`, token: 'any' });
  await expect(client.runs.get('run_1')).rejects.toMatchObject({ code: 'unavailable' });
  expect(await client.runs.wait('run_1')).toEqual({ endedAt: 'now' });
});

test('a journal that stalls does not keep an answer from `ctx.fetch`, whose call would time out', async ({
  start,
  expect,
}) => {
  const answered = latch();
  const vendor = await startVendor(() => {
    const { database } = runtime.trail;
    const { transaction } = database;
    database.transaction = (...args) => answered.opened.then(() => transaction(...args));
    return 'ok';
  });
  const run = async (args, { fetch }) => {
    const response = await fetch(vendor.url, { method: 'POST', body: JSON.stringify(args) });
    answered.open();
    return response.json();
  };
  const runtime = await start(agent(vendorTool(vendor, { run })));
  const { id, status } = await runtime.run('agent', 'Go.');
  expect([status, (await runtime.events(id, 'request.finished')).length]).toEqual(['completed', 1]);
});

test('a workflow that finds its run completed already, as after a lost task, still replays', async ({
  start,
  folder,
  expect,
}) => {
  const vendor = await startVendor(async () => {
    const [id] = await runtime.trail.queries.allOpen();
    await runtime.trail.journal.write(id, (run) => run.append('run.completed', {}, {}));
    return 'ok';
  });
  const agents = [payer(vendor)];
  const runtime = await start(agents, { config });
  const { id } = await runtime.run('agent', 'Go.');
  await archived(expect, runtime, id);
  const file = join(folder, 'run.jsonl');
  writeFileSync(file, await exported(runtime.client, id, { content: true }));
  expect(await assertReplays({ agents, ...config }, [file])).toMatchObject([
    { status: 'same', steps: 1, histories: 1 },
  ]);
});
