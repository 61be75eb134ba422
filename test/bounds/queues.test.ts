import { setTimeout } from 'node:timers/promises';
import { defineAgent } from 'ledgerun';
import { call, setter, tool } from '../support/evidence.js';
import { root } from '../support/processes.js';
import { agent, onBothStores, test } from '../support/runtime.js';

onBothStores('a deploy', (database) => {
  test.concurrent("that raises a tenant's budget wakes the runs that it has paused", async ({ start, expect }) => {
    const databaseUrl = await database();
    const deploy = (steps) =>
      start(
        agent(
          tool('look', () => 'Seen.'),
          [call('look'), 'Done.'],
        ),
        { databaseUrl, config: { tenants: { '*': { dailyBudget: { steps } } } } },
      );
    const before = await deploy(1);
    const { id, waitingFor } = await before.run('agent', 'Go.');
    expect(waitingFor).toEqual(['budget']);
    await before.stop();

    const after = await deploy(10);
    expect((await after.ended(id)).status).toBe('completed');
    expect(await after.trail.database.sql.selectFrom('waiters').selectAll().execute()).toEqual([]);
  });
});

test.concurrent('a turn at a target wakes one call, and not all that wait', async ({ start, expect }) => {
  const calls = 100;
  const config = { workflows: `${root}test/support/workflows.ts` };
  const runtime = await start(
    defineAgent({ name: 'agent', workflow: 'fansOut', tools: [setter(new Map(), { run: () => setTimeout(10) })] }),
    {
      config,
    },
  );
  const { id, status } = await runtime.run('agent', String(calls));
  const { events } = await runtime.temporal.client.workflow.getHandle(id).fetchHistory();
  expect(status).toBe('completed');
  expect(events.filter((event) => event.activityTaskScheduledEventAttributes).length).toBeLessThan(4 * calls);
});
