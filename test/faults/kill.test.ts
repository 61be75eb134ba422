import { describe } from 'vitest';
import { startCluster } from '../support/cluster.js';
import { crashAgent } from '../support/crash-agents.js';
import { onBothStores, test } from '../support/runtime.js';
import { startVendor } from '../support/vendor.js';

// The point of the kill, the requests that have left by then, and whether a call is open in the journal.
const points = [
  ['validating', 0, false],
  ['admit: before commit', 0, false],
  ['admit: after commit', 0, true],
  ['sent', 1, true],
  ['record: before commit', 1, true],
  ['record: after commit', 1, false],
];

async function crash(fixtures, kind, point, databaseUrl) {
  const vendor = await startVendor();
  const cluster = await startCluster(fixtures, [crashAgent(kind, vendor.url)], databaseUrl);
  const victim = await cluster.addVictim({ kind, point, url: vendor.url });
  const { id } = await cluster.client.runs.launch({ agent: 'agent', input: 'Go.' });
  const { signal } = await victim.exited;
  return { vendor, cluster, id, signal };
}

describe.for(['model', 'read', 'idempotent write', 'other write'])('SIGKILL during a call: %s', (kind) => {
  test.concurrent.for(points)('%s', async ([point, sent, open], { defer, folder, expect }) => {
    const { vendor, cluster, id, signal } = await crash({ defer, folder }, kind, point);
    expect([signal, vendor.requests.length]).toEqual(['SIGKILL', sent]);
    await cluster.addWorker();
    const target = async () =>
      (await cluster.operations(id)).find((operation) => operation.kind === (kind === 'model' ? 'model' : 'tool'));

    const stopped = await cluster.client.runs.wait(id);
    const unknown = open && kind === 'other write';
    expect(stopped.waitingFor).toEqual(unknown ? ['settlement'] : []);
    if (unknown) {
      const outcome = sent ? 'succeeded' : 'failed';
      await cluster.client.writes.settle((await target()).id, { outcome, reason: "From the vendor's ledger." });
    }
    expect((await cluster.ended(id)).status).toBe('completed');

    const { calls } = await target();
    const repeated = open && !unknown;
    expect(calls.map((call) => call.retryReason)).toEqual(repeated ? [null, 'lost_worker'] : [null]);
    expect(vendor.requests).toHaveLength(open ? sent + Number(repeated) : 1);
    if (kind.endsWith('write')) expect(vendor.effects).toHaveLength(unknown ? sent : 1);
    if (kind !== 'model')
      expect(calls.map((call) => call.id)).toEqual(expect.arrayContaining(vendor.requests.map((r) => r.callId)));
    expect(await cluster.client.verify()).toMatchObject({ ok: true, runs: 1 });
  });
});

onBothStores('SIGKILL', (database) => {
  test.concurrent('just after a request is visible: its id still works, and the model is not asked again', async ({
    defer,
    folder,
    expect,
  }) => {
    const { vendor, cluster, id } = await crash(
      { defer, folder },
      'approved write',
      'ask: after commit',
      await database(),
    );
    const [approval] = await cluster.pending(id);
    await cluster.approve(approval);
    await cluster.addWorker();
    expect((await cluster.ended(id)).status).toBe('completed');
    expect(await cluster.events(id, 'approval.requested')).toHaveLength(1);
    expect((await cluster.events(id, 'call.prepared')).map(({ data }) => data.step)).toEqual(['1', '1.1', '2']);
    expect(vendor.effects).toHaveLength(1);
  });

  test.concurrent('and a terminated workflow: the open write becomes unknown, and can be settled', async ({
    defer,
    folder,
    expect,
  }) => {
    const { cluster, id } = await crash({ defer, folder }, 'idempotent write', 'sent', await database());
    await cluster.temporal.client.workflow.getHandle(id).terminate();
    await cluster.addWorker();
    await expect.poll(async () => (await cluster.client.runs.get(id)).unsettled).toHaveLength(1);
    const [write] = (await cluster.client.writes.list({ status: 'unknown' })).operations;
    await cluster.client.writes.settle(write.id, { outcome: 'succeeded', reason: 'Seen at the vendor.' });
    expect(await cluster.client.runs.get(id)).toMatchObject({ status: 'revoked', unsettled: [] });
  });
});
