import type { SharedLimits } from '../../core/definitions/limits.js';
import { shared } from '../../core/state/charges.js';
import { outboxItem } from '../coordination/outbox.js';
import type { RunWriter } from '../journal/run-writer.js';
import type { Transaction } from '../journal/transaction.js';
import type { Trail } from '../trail.js';
import { versionOf } from '../versions.js';
import { pausedByTenant } from './accounts.js';

const LIMITS = 'limits';
/** In a rolling deploy, a worker with the old limits may be the one to look first. */
const ROLLOUT_MS = 5 * 60_000;

/** Takes all of a run's operations out of a queue, without its lock. */
export async function leaveQueue(transaction: Transaction, run: RunWriter, queue: string): Promise<void> {
  await transaction.shared.forget(queue, run.state.id);
  // One may have been woken already, and must not take its turn with it. Here, waking the next could deadlock with that
  // run's own end.
  run.enqueue({ kind: 'release', queue, lock: queue, at: run.now });
}

/** Has all who wait for a tenant's or an account's limit look again, if these limits are new to the store. */
export function announceLimits({ journal }: Trail, { tenants, accounts }: SharedLimits): Promise<void> {
  const version = versionOf([tenants ?? {}, accounts ?? {}]);
  return journal.transact({ runs: [], locks: [LIMITS] }, async (transaction) => {
    if ((await transaction.shared.get<{ version: string }>(LIMITS))?.version === version) return;
    transaction.shared.set(LIMITS, { version });
    const { now, changes } = transaction;
    const waiters = (await transaction.query()).selectFrom('waiters').groupBy('queue');
    const queues = await waiters.select(({ fn }) => ['queue', fn.min('run_id').as('runId')]).execute();
    for (const { queue, runId } of queues) {
      const lock = queue.startsWith(pausedByTenant('')) ? shared.tenant(queue.slice(pausedByTenant('').length)) : queue;
      if (![shared.tenant(''), shared.credential('')].some((kind) => lock.startsWith(kind))) continue;
      for (const at of [now, now + ROLLOUT_MS])
        changes.outbox.push(outboxItem(runId, { kind: 'release', queue, lock, who: 'all', at }, now));
    }
  });
}
