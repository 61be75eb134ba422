import { readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Lease } from '../../trail/coordination/lease.js';
import { Trail } from '../../trail/trail.js';
import { verifyStore } from '../../trail/verify.js';
import { untilFree } from '../support/busy.js';
import { root, startNode } from '../support/processes.js';
import { onBothStores, test } from '../support/runtime.js';
import { openTrail, startRun } from '../support/trail.js';

const append = (run, messageId, text = '') => run.append('message.received', { messageId }, { text: run.store(text) });
const messages = (trail, runId) => trail.journal.read(runId, (run) => run.messages.map(({ id }) => id));

onBothStores('the store', (database) => {
  test('gives content back as it was, to another process too', async ({ defer, folder, expect }) => {
    const url = await database();
    const [writer, reader] = await Promise.all([
      openTrail({ defer, folder }, url),
      url && openTrail({ defer, folder }, url),
    ]);
    const runId = await startRun(writer);
    const text = 'nul \u0000, lone \ud800, emoji 😀, quote " and $1 ?';
    await writer.journal.write(runId, (run) => [append(run, 'a', text), append(run, 'b', text)]);
    const other = reader || (await openTrail({ defer, folder }));
    const [a, b] = await other.journal.read(runId, (run) => run.messages);
    expect(await other.content.read(runId, a.text)).toBe(text);
    expect(a.text.digest).not.toBe(b.text.digest);
  });

  test('shares one commit among concurrent work, and one failure spares the rest', async ({
    defer,
    folder,
    expect,
  }) => {
    const trail = await openTrail({ defer, folder }, await database());
    const runId = await startRun(trail);
    const commits = [];
    trail.journal.subscribe(({ events }) => commits.push(events.length));
    await Promise.all(['a', 'b', 'c'].map((id) => trail.journal.write(runId, (run) => append(run, id))));
    expect(commits).toEqual([3]);

    const results = await Promise.allSettled([
      trail.journal.write(runId, (run) => append(run, 'd')),
      trail.journal.write(runId, (run) => append(run, 'halfway') ?? run.append('no.such.event', {}, {})),
      trail.journal.write('run_missing', () => {}),
      trail.journal.write(runId, (run) => append(run, 'e')),
    ]);
    expect(results.map(({ status }) => status)).toEqual(['fulfilled', 'rejected', 'rejected', 'fulfilled']);
    expect(await messages(trail, runId)).toEqual(['a', 'b', 'c', 'd', 'e']);
  });

  test('keeps one chain when two processes append at once and writes fail', async ({ defer, folder, expect }) => {
    const trail = await openTrail({ defer, folder }, await database());
    const runId = await startRun(trail);
    const other = startNode([
      `${root}test/support/appender.js`,
      JSON.stringify({ location: trail.location, runId, count: 300 }),
    ]);
    await other.ready();
    for (let index = 0; index < 100; index++) {
      await untilFree(() => trail.journal.write(runId, (run) => append(run, `own ${index}`)));
      // The database refuses this one at the commit, after the state in memory has moved on.
      const failing = untilFree(() =>
        trail.journal.transact({ runs: [runId] }, (transaction) => {
          append(transaction.run(runId), 'refused');
          transaction.changes.content.push(transaction.changes.content.at(-1));
        }),
      );
      await expect(failing).rejects.toMatchObject({ code: 'unavailable' });
      if (index % 20 === 0) expect((await verifyStore(trail)).faults).toEqual([]);
    }
    expect(await other.exited).toMatchObject({ code: 0 });
    expect(await verifyStore(trail)).toMatchObject({ ok: true, events: 401 });
    expect(await messages(trail, runId)).not.toContain('refused');
  });

  test('hands a due errand to one claimant, and only if its transaction committed', async ({
    defer,
    folder,
    expect,
  }) => {
    const trail = await openTrail({ defer, folder }, await database());
    const runId = await startRun(trail);
    const enqueue = (run, execution) => run.enqueue({ kind: 'archive', execution });
    await expect(
      trail.journal.write(runId, (run) => enqueue(run, 'lost') ?? run.append('bad', {}, {})),
    ).rejects.toThrow();
    await trail.journal.write(runId, (run) => enqueue(run, 'kept'));
    const claimed = [];
    const claim = async () => claimed.push(...(await trail.outbox.claim(['archive'], 10)));
    await expect
      .poll(() => Promise.all([claim(), claim(), claim()]).then(() => claimed))
      .toMatchObject([{ errand: { execution: 'kept' } }]);
  });

  test('judges leases by its own clock, and gives a grace period', async ({ defer, folder, expect }) => {
    const { database: store } = await openTrail({ defer, folder }, await database());
    const [judge, living, dead] = [new Lease(store), new Lease(store), new Lease(store)];
    await dead.release();
    await judge.renew();
    expect(await judge.isLost(dead.id)).toBe(false);
    await expect.poll(() => Promise.all([judge.renew(), living.renew()]).then(() => judge.isLost(dead.id))).toBe(true);
    expect(await judge.isLost(living.id)).toBe(false);
  });

  test('accepts a token only as it was issued', async ({ defer, folder, expect }) => {
    const { identities, database: store } = await openTrail({ defer, folder }, await database());
    const [a, b] = [
      await identities.createToken({ tenant: 'a', name: 'one', kind: 'person' }),
      await identities.createToken({ tenant: 'b', name: 'two', kind: 'person' }),
    ];
    expect(await identities.authenticate(a)).toMatchObject({ tenant: 'a', name: 'one' });
    expect(await identities.authenticate(`${a}x`)).toBeUndefined();
    await store.sql.updateTable('people').set({ tenant: 'b' }).where('name', '=', 'one').execute();
    expect(await identities.authenticate(a)).toBeUndefined();
    await identities.revokeToken(b.split('.')[0]);
    expect(await identities.authenticate(b)).toBeUndefined();
  });

  test('does not open with a missing or wrong key, or at a newer version', async ({ defer, folder, expect }) => {
    const trail = await openTrail({ defer, folder }, await database());
    const { location } = trail;
    const key = readFileSync(location.keyFile);
    expect(statSync(location.keyFile).mode & 0o077).toBe(0);
    rmSync(location.keyFile);
    await expect(Trail.open(location)).rejects.toThrow(/key file .* is missing/);
    await (await Trail.open({ ...location, database: join(folder, 'other.db') })).close();
    await expect(Trail.open(location)).rejects.toThrow(/is not the key file of/);
    writeFileSync(location.keyFile, key);
    await trail.database.sql.updateTable('meta').set({ value: '99' }).where('name', '=', 'version').execute();
    await expect(Trail.open(location)).rejects.toThrow(/Upgrade ledgerun/);
  });
});
