import { type RetryPolicy, retryPolicy } from '../../core/decisions/outcome.js';
import { type Call, callOf, openCalls } from '../../core/state/run.js';
import { isAwaited } from '../../trail/coordination/attendance.js';
import type { Lease } from '../../trail/coordination/lease.js';
import { allDamagedRuns } from '../../trail/queries/damage.js';
import type { Tables } from '../../trail/store/tables.js';
import type { Trail } from '../../trail/trail.js';
import { appendResult } from './record.js';
import { locksOf } from './sharing.js';

/** A live worker closes each call at its timeout. One that has not, this much later, never will. */
const OVERDUE_MS = 60_000;
/** After an outage, the living may take this long to reach the store again. */
const RECONNECT_MS = 7000;

/** Closes those open calls of a run, or of one operation, whose worker is lost. Returns how many stay open. */
export async function closeLostCalls(
  { journal, database }: Trail,
  lease: Lease,
  runId: string,
  only?: { operationId: string; retry: RetryPolicy },
): Promise<number> {
  const { all, tenant } = await journal.read(runId, (run) => ({ all: openCalls(run), tenant: run.start.tenant }));
  const open = all.filter(({ prepared }) => !only || prepared.operationId === only.operationId);
  let left = 0;
  for (const { prepared, startedAt } of open) {
    const { now } = await database.sql.selectNoFrom(database.now.as('now')).executeTakeFirstOrThrow();
    const overdue = now > startedAt + prepared.timeoutMs + OVERDUE_MS;
    if (!overdue && !(await lease.isLost(prepared.leaseId))) {
      left++;
      continue;
    }
    await journal.transact({ runs: [runId], locks: locksOf(tenant, prepared, true) }, (transaction) => {
      const run = transaction.run(runId);
      const message = 'The worker was lost while the call was out.';
      const durationMs = Math.max(0, run.now - startedAt);
      const lost = { ending: 'perhaps-executed', category: 'lost_worker', message, durationMs } as const;
      return appendResult(transaction, run, callOf(run.state, prepared) as Call, lost, only?.retry ?? retryPolicy());
    });
  }
  return left;
}

/** No activity comes back for a server's call, or for one whose workflow is gone, as after a restore. */
export async function closeLostHolders(trail: Trail, lease: Lease): Promise<void> {
  if (!lease.isHeld(performance.now() - RECONNECT_MS)) return;
  const { sql, now } = trail.database;
  const live = sql.selectFrom('leases').select('id').where('expires_at', '>', now);
  const lost = await sql.selectFrom('holders').selectAll().where('lease_id', 'not in', live).execute();
  const damaged = lost.length > 0 ? await allDamagedRuns(sql) : [];
  const closing = lost
    .filter(({ run_id }) => !damaged.includes(run_id))
    .map((holder) => closeHolder(trail, lease, holder));
  // One that fails must not keep the others open.
  await Promise.allSettled(closing);
  await Promise.all(closing);
}

async function closeHolder(trail: Trail, lease: Lease, holder: Tables['holders']): Promise<void> {
  const { run_id: runId, operation_id: operationId } = holder;
  const retry: RetryPolicy = JSON.parse(holder.retry);
  const ask = await trail.journal.read(runId, ({ operations }) => operations.get(operationId)?.ask);
  // Only a process that asks again would make the retry. Without it, the doubt goes to a person.
  if (ask && !(await isAwaited(trail.database, runId, ask))) retry.attempts = 1;
  await closeLostCalls(trail, lease, runId, { operationId, retry });
}
