import { startCluster } from '../support/cluster.js';
import { crashAgent } from '../support/crash-agents.js';
import { onBothStores, test } from '../support/runtime.js';
import { startVendor } from '../support/vendor.js';

/** Freezes the first worker at `point`, and waits until a second has given its call up for lost. */
async function freeze(fixtures, kind, point, databaseUrl) {
  const vendor = await startVendor();
  const cluster = await startCluster(fixtures, [crashAgent(kind, vendor.url)], databaseUrl);
  const victim = await cluster.addVictim({ kind, point, url: vendor.url, signal: 'SIGSTOP' });
  const { id } = await cluster.client.runs.launch({ agent: 'agent', input: 'Go.' });
  await cluster.client.runs.wait(id, { until: ({ usage }) => usage.calls === 2 });
  await cluster.addWorker();
  await cluster.client.runs.wait(id);
  return { vendor, cluster, id, thaw: () => victim.child.kill('SIGCONT') };
}

onBothStores('a worker frozen past its timeouts', (database) => {
  test.concurrent('after its write left: the late result settles the operation', async ({ defer, folder, expect }) => {
    const { vendor, cluster, id, thaw } = await freeze({ defer, folder }, 'other write', 'sent', await database());
    expect((await cluster.client.runs.get(id)).waitingFor).toEqual(['settlement']);
    thaw();
    expect(await cluster.ended(id)).toMatchObject({ status: 'completed', output: '[{"id":1}]' });
    const [{ calls }] = await cluster.tools(id);
    expect(calls).toMatchObject([{ id: vendor.requests[0].callId, late: { ending: 'succeeded' } }]);
    expect(vendor.requests).toHaveLength(1);
  });

  test.concurrent('before its write left: it sends nothing when it thaws, and says so', async ({
    defer,
    folder,
    expect,
  }) => {
    const { vendor, cluster, id, thaw } = await freeze(
      { defer, folder },
      'other write',
      'admit: after commit',
      await database(),
    );
    thaw();
    expect((await cluster.ended(id)).status).toBe('completed');
    const [{ calls }] = await cluster.tools(id);
    expect(calls).toMatchObject([{ late: { ending: 'not-executed' } }, { outcome: 'succeeded' }]);
    expect(vendor.requests.map(({ callId }) => callId)).toEqual([calls[1].id]);
  });

  test.concurrent('during an idempotent write: one effect, and every request is on record', async ({
    defer,
    folder,
    expect,
  }) => {
    const { vendor, cluster, id, thaw } = await freeze({ defer, folder }, 'idempotent write', 'sent', await database());
    thaw();
    await expect.poll(() => cluster.events(id, 'call.late')).toHaveLength(1);
    const [{ calls, status }] = await cluster.tools(id);
    expect(vendor.requests.map(({ callId }) => callId)).toEqual(calls.map((call) => call.id));
    expect([status, vendor.effects.length]).toEqual(['succeeded', 1]);
  });
});
