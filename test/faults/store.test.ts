import { copyFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { sql } from 'kysely';
import { mcpTools } from 'ledgerun';
import { launchOf } from '../../trail/acts/start.js';
import { startMcpServer } from '../support/mcp-server.js';
import { createDatabase, findPostgres, startPostgres } from '../support/postgres.js';
import { agent, latch, onBothStores, pay, report, test } from '../support/runtime.js';
import { startVendor, vendorTool } from '../support/vendor.js';

/** Has the database itself refuse events that match, until the returned function is called. */
async function refuseEvents({ trail: { database } }, pattern) {
  const run = (text) => sql.raw(text).execute(database.sql);
  if (database.binaryType === 'bytea') {
    await run(`alter table events add constraint refuse check (body not like '${pattern}') not valid`);
    return () => run('alter table events drop constraint refuse');
  }
  await run(
    `create trigger refuse before insert on events when new.body like '${pattern}' begin select raise(abort, 'refused'); end`,
  );
  return () => run('drop trigger refuse');
}

const failedDeliveries = async ({ temporal }, id) =>
  ((await temporal.client.workflow.getHandle(id).describe()).raw.pendingActivities[0]?.attempt ?? 1) - 1;

onBothStores('a journal that refuses', (database) => {
  test('an envelope: nothing is sent until it is accepted', async ({ start, expect }) => {
    const vendor = await startVendor();
    const runtime = await start(agent(vendorTool(vendor)), { databaseUrl: await database() });
    const accept = await refuseEvents(runtime, '%"name":"pay"%');
    const { id } = await runtime.client.runs.launch({ agent: 'agent', input: 'Go.' });
    await expect.poll(() => failedDeliveries(runtime, id)).toBeGreaterThan(0);
    expect(vendor.requests).toEqual([]);
    await accept();
    expect((await runtime.ended(id)).status).toBe('completed');
    expect(vendor.requests).toHaveLength(1);
  });

  test("an MCP server's list of tools: the run waits, and does not fail", async ({ start, expect }) => {
    const server = await startMcpServer([{ name: 'look' }]);
    const runtime = await start(agent(mcpTools({ name: 's', url: server.url }), ['Done.']), {
      databaseUrl: await database(),
    });
    const accept = await refuseEvents(runtime, '%"tools.listed"%');
    const { id } = await runtime.client.runs.launch({ agent: 'agent', input: 'Go.' });
    await expect.poll(() => failedDeliveries(runtime, id)).toBeGreaterThan(0);
    await accept();
    expect((await runtime.ended(id)).status).toBe('completed');
    expect(await runtime.events(id, 'tools.listed')).toHaveLength(1);
  });

  test('a query while a model call is put together: the run waits, and does not fail', async ({ start, expect }) => {
    const server = await startMcpServer([{ name: 'look' }]);
    const tools = mcpTools({ name: 's', url: server.url, credential: server.credential() });
    const runtime = await start(agent(tools, ['Done.']), { databaseUrl: await database() });
    const { queries, database: store } = runtime.trail;
    // Whether the server's credential is locked.
    queries.get = () => store.sql.selectFrom('absent').selectAll().execute();
    const { id } = await runtime.client.runs.launch({ agent: 'agent', input: 'Go.' });
    await expect.poll(() => failedDeliveries(runtime, id)).toBeGreaterThan(0);
    delete queries.get;
    expect((await runtime.ended(id)).status).toBe('completed');
  });

  test('a result: it is held until it is accepted, and nothing becomes unknown', async ({ start, expect }) => {
    const vendor = await startVendor();
    const runtime = await start(agent(vendorTool(vendor)), { databaseUrl: await database() });
    const accept = await refuseEvents(runtime, '%"vendorRequestId":"req_1"%');
    const refused = latch();
    const { transaction } = runtime.trail.database;
    runtime.trail.database.transaction = (...args) =>
      transaction(...args).catch((error) => refused.open() ?? Promise.reject(error));
    const { id } = await runtime.client.runs.launch({ agent: 'agent', input: 'Go.' });
    await refused.opened;
    await accept();
    expect(await runtime.ended(id)).toMatchObject({ status: 'completed', output: '[{"id":1}]' });
    expect(vendor.requests).toHaveLength(1);
  });

  test('to confirm a commit that it made: the call is closed as unsent, and made once', async ({ start, expect }) => {
    const vendor = await startVendor();
    const runtime = await start(agent(vendorTool(vendor)), { databaseUrl: await database() });
    const { database: store } = runtime.trail;
    const { transaction } = store;
    store.transaction = async (...args) => {
      const result = await transaction(...args);
      if (!(await store.sql.selectFrom('writes').select('id').executeTakeFirst())) return result;
      store.transaction = transaction;
      throw new Error('The connection broke during the commit.');
    };
    const { id, status } = await runtime.run('agent', 'Go.');
    expect(status).toBe('completed');
    const [{ calls }] = await runtime.tools(id);
    expect(calls.map(({ ending }) => ending)).toEqual(['not-executed', 'succeeded']);
    expect(vendor.requests).toHaveLength(1);
  });
});

test.skipIf(!findPostgres())(
  'PostgreSQL crashes while a write is out: its result survives',
  async ({ start, defer, expect }) => {
    const postgres = await startPostgres();
    defer(postgres.remove);
    const crashed = latch();
    const vendor = await startVendor(() => postgres.crash().then(() => crashed.open() ?? 'ok'));
    const runtime = await start(agent(vendorTool(vendor)), { databaseUrl: await createDatabase(postgres.url) });
    const { id } = await runtime.client.runs.launch({ agent: 'agent', input: 'Go.' });
    await crashed.opened;
    await postgres.start();
    expect(await runtime.ended(id)).toMatchObject({ status: 'completed', output: '[{"id":1}]' });
    expect(vendor.requests).toHaveLength(1);
  },
);

test('an older journal is put back under a live run: it stops, and sends nothing', async ({
  start,
  folder,
  expect,
}) => {
  const vendor = await startVendor();
  const payer = agent(vendorTool(vendor, { approval: 'call' }), [pay(1), pay(2), report]);
  const [file, backup] = [join(folder, 'ledgerun.db'), join(folder, 'backup.db')];
  const before = await start(payer);
  const { id } = await before.run('agent', 'Go.');
  const [first] = await before.pending(id);
  await sql`vacuum into ${backup}`.execute(before.trail.database.sql);
  await before.approve(first);
  await before.client.runs.wait(id, { until: (run) => run.usage.steps === 4 && run.status === 'waiting' });
  await before.stop();
  for (const suffix of ['-wal', '-shm']) rmSync(file + suffix, { force: true });
  copyFileSync(backup, file);

  // To this journal the first payment is still waiting for its approval.
  const after = await start(payer);
  await after.approve(first);
  expect((await after.waitingFor(id, 'breaker')).pause).toMatch(/lacks events/);
  await expect(after.client.runs.resume(id)).rejects.toMatchObject({ code: 'conflict' });
  await after.client.runs.revoke(id);
  expect(await after.temporal.client.workflow.getHandle(id).result()).toMatchObject({ status: 'revoked' });
  expect(vendor.requests).toHaveLength(1);
});

test('a start that is delivered again after the run ended starts nothing', async ({ start, expect }) => {
  const vendor = await startVendor();
  const runtime = await start(agent(vendorTool(vendor)));
  const { id } = await runtime.run('agent', 'Go.');
  const handle = runtime.temporal.client.workflow.getHandle(id);
  await handle.result();
  const { runId: execution } = await handle.describe();
  await runtime.trail.journal.write(id, (run) => run.enqueue({ kind: 'start', ...launchOf(run.state) }));
  await expect.poll(() => runtime.trail.database.sql.selectFrom('outbox').select('id').execute()).toEqual([]);
  expect((await handle.describe()).runId).toBe(execution);
  expect(vendor.requests).toHaveLength(1);
});

test('a start that was committed but never sent is sent by the next process', async ({ start, expect }) => {
  const before = await start(agent([], ['Done.']));
  before.temporal.client.workflow.start = () => Promise.reject(new Error('Temporal is down.'));
  const { id } = await before.client.runs.launch({ agent: 'agent', input: 'Go.' });
  await before.stop();
  const after = await start(agent([], ['Done.']));
  expect(await after.ended(id)).toMatchObject({ status: 'completed', output: 'Done.' });
});
