import { startCluster } from '../support/cluster.js';
import { call, setter } from '../support/evidence.js';
import { agent, latch, onBothStores, test } from '../support/runtime.js';

onBothStores('calls on one target', (database) => {
  test('take turns over runs and workers, and hold up no other target', async ({ defer, folder, expect }) => {
    const [store, first] = [new Map(), latch()];
    const append = setter(store, {
      async run({ key, value }) {
        const before = store.get(key) ?? '';
        if (value === 'first') await first.opened;
        store.set(key, `${before} ${value}`);
      },
      mutation: { target: ({ key }) => key, observe: ({ key }) => store.get(key) },
    });
    const script = [({ input }) => JSON.parse(input).map(([key, value]) => call('set', { key, value })), 'Done.'];
    const cluster = await startCluster({ defer, folder }, [agent(append, script)], await database());
    await Promise.all([cluster.addWorker(), cluster.addWorker()]);
    const launch = async (...calls) =>
      (await cluster.client.runs.launch({ agent: 'agent', input: JSON.stringify(calls) })).id;
    const toolsOf = (id) => expect.poll(() => cluster.tools(id));

    const holder = await launch(['file', 'first']);
    await toolsOf(holder).toMatchObject([{ status: 'calling' }]);
    const [revoked, waiting] = [await launch(['file', 'never']), await launch(['file', 'b'], ['file', 'c'])];
    await toolsOf(revoked).toMatchObject([{ queued: 'target' }]);
    await toolsOf(waiting).toMatchObject([{ queued: 'target' }, { queued: 'target' }]);
    expect((await cluster.ended(await launch(['other', 'x']))).status).toBe('completed');
    await cluster.client.runs.revoke(revoked);
    first.open();

    for (const id of [holder, waiting]) expect((await cluster.ended(id)).status).toBe('completed');
    expect(store.get('file')).toMatch(/^ first (b c|c b)$/);
    const kept = cluster.trail.database.sql.selectFrom('shared').select('id').where('id', 'like', '%target:%');
    expect(await kept.execute()).toEqual([]);
  });
});
