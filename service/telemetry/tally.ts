import type { Config } from '../../core/definitions/config.js';
import { countedBy } from '../../core/state/figures.js';
import { outboxItem, outboxRow } from '../../trail/coordination/outbox.js';
import { addToStats } from '../../trail/queries/stats.js';
import { cursorOf, moveCursor, readTail } from '../../trail/queries/tail.js';
import { insert } from '../../trail/store/database.js';
import type { Trail } from '../../trail/trail.js';
import { webhookErrands } from './webhooks.js';

const CURSOR = 'tally';

/**
 * Follows the sealed journal, for the overview's sums and for webhooks. Both go into the commit that moves the cursor,
 * so each event counts once, and no call waits for them. False if `pages` did not reach the end.
 */
export async function tally(trail: Trail, { webhooks = [] }: Config, pages: number): Promise<boolean> {
  const { database } = trail;
  for (let page = 0; page < pages; page++) {
    const from = await cursorOf(database.sql, CURSOR, { place: 0, seq: 0 });
    const tail = await readTail(trail, from, (run, event) => {
      const [counted, errands] = [countedBy(run, event), webhookErrands(webhooks, run, event)];
      return counted || errands.length > 0 ? [{ start: run.start, counted, errands }] : [];
    });
    if (!tail) return true;
    await database.transaction([CURSOR], async (connection, now) => {
      if (!(await moveCursor(connection.sql, CURSOR, from, tail.to))) return;
      await addToStats(
        connection,
        tail.made.flatMap(({ start, counted }) => (counted ? { start, ...counted } : [])),
      );
      await insert(
        connection,
        'outbox',
        tail.made.flatMap(({ start, errands }) =>
          errands.map((errand) => outboxRow(outboxItem(start.runId, errand, now))),
        ),
      );
    });
  }
  return false;
}
