// Machines whose clocks disagree, and a store that was away.
import { inject, vi } from 'vitest';
import { asProcess } from '../support/api.js';
import { startCluster } from '../support/cluster.js';
import { adder } from '../support/crash-agents.js';
import { tool } from '../support/evidence.js';
import { attendanceOf, mcpOf } from '../support/mcp-client.js';
import { createDatabase } from '../support/postgres.js';
import { agent, latch, test } from '../support/runtime.js';

const postgresUrl = inject('postgresUrl');

function runAhead(defer, ms) {
  const { now } = Date;
  const spy = vi.spyOn(Date, 'now').mockImplementation(() => now() + ms);
  defer(() => spy.mockRestore());
}

test("a worker that is minutes ahead of Temporal's clock finds a termination", async ({ start, defer, expect }) => {
  runAhead(defer, 300_000);
  const runtime = await start(agent(tool('pay', () => 'Paid.', { approval: 'call' })));
  // The first look goes back to the beginning, so it takes a second.
  for (let look = 0; look < 2; look++) {
    const { id } = await runtime.run('agent', 'Go.');
    await runtime.temporal.client.workflow.getHandle(id).terminate();
    await expect.poll(() => runtime.client.runs.get(id)).toMatchObject({ status: 'revoked' });
  }
});

test.skipIf(!postgresUrl)(
  "a server that is minutes ahead of the store's clock takes no live call for lost",
  async ({ defer, folder, expect }) => {
    runAhead(defer, 300_000);
    const [done, impatient] = [latch(), new AbortController()];
    const cluster = await startCluster(
      { defer, folder },
      [adder(() => done.opened)],
      await createDatabase(postgresUrl),
    );
    const launched = await asProcess(cluster, defer);
    void mcpOf(launched)
      .call(cluster.url, 1, 'add', { amount: 1 }, impatient.signal)
      .catch(() => {});
    await expect.poll(() => cluster.tools(launched.id)).toMatchObject([{ status: 'calling' }]);
    impatient.abort();
    await expect.poll(() => attendanceOf(cluster)).toEqual([]);
    const again = mcpOf(launched).call(cluster.url, 2, 'add', { amount: 1 });
    const renewals = new Set();
    const rows = cluster.trail.database.sql.selectFrom('attendance').select('until');
    await expect.poll(async () => renewals.add((await rows.executeTakeFirst())?.until).size).toBeGreaterThan(3);
    done.open();
    await again;
    expect(await cluster.events(launched.id, 'call.finished')).toMatchObject([{ data: { outcome: 'succeeded' } }]);
  },
);

test.skipIf(!postgresUrl)(
  'a request that has outlasted an outage still counts as attended',
  async ({ defer, folder, expect }) => {
    const [done, database] = [latch(), await createDatabase(postgresUrl)];
    const cluster = await startCluster({ defer, folder }, [adder(() => done.opened)], database);
    const launched = await asProcess(cluster, defer);
    defer(done.open);
    const answers = [mcpOf(launched).call(cluster.url, 1, 'add', { amount: 1 })];
    await expect.poll(() => cluster.tools(launched.id)).toMatchObject([{ status: 'calling' }]);
    // As after an outage: the other server has only just got the store, and the row has run out.
    const other = await cluster.addServer();
    await cluster.trail.database.sql.updateTable('attendance').set({ until: 0 }).execute();
    answers.push(mcpOf(launched).call(other.url, 2, 'add', { amount: 1 }));
    await expect.poll(() => cluster.tools(launched.id)).toHaveLength(2);
    done.open();
    await Promise.all(answers);
  },
);
