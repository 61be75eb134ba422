import { expire } from '../../trail/acts/erase.js';
import { onBothStores, test } from '../support/runtime.js';
import { openTrail, startRun } from '../support/trail.js';

onBothStores('expiry', (database) => {
  test('reaches the runs behind more than a page of kept ones that ended at the same instant', async ({
    defer,
    folder,
    expect,
  }) => {
    const trail = await openTrail({ defer, folder }, await database());
    const ids = (await Promise.all(Array.from({ length: 250 }, () => startRun(trail)))).sort();
    const kept = ids.slice(0, 120);
    await trail.journal.transact({ runs: ids }, (transaction) => {
      for (const id of ids) {
        const run = transaction.run(id);
        run.append('run.completed', {}, {});
        run.append('history.archived', { execution: 'first', events: 0 }, { history: run.store([]) });
        if (kept.includes(id)) run.append('run.kept', {}, {});
      }
    });
    await trail.database.sql.deleteFrom('outbox').execute();

    await expect.poll(() => expire(trail, { transcript: 1 })).toBe(kept.length);
    const erased = await Promise.all(ids.map((id) => trail.journal.read(id, (run) => run.erased.has('transcript'))));
    expect(ids.filter((_, index) => !erased[index])).toEqual(kept);
  });
});
