import { type RetryPolicy, retryPolicy } from '../../core/decisions/outcome.js';
import { type Call, callOf, openCalls } from '../../core/state/run.js';
import type { Lease } from '../../trail/coordination/lease.js';
import type { Trail } from '../../trail/trail.js';
import { appendResult } from './record.js';
import { locksOf } from './sharing.js';

/** A live worker closes each call at its timeout. One that has not, this much later, never will. */
const OVERDUE_MS = 60_000;
/** After an outage, the living may take this long to reach the store again. */
const RECONNECT_MS = 7000;

/** Closes those open calls of a run, or of one operation, whose worker is lost. Returns how many stay open. */
export async function closeLostCalls(
  { journal }: Trail,
  lease: Lease,
  runId: string,
  only?: { operationId: string; retry: RetryPolicy },
): Promise<number> {
  const { all, tenant } = await journal.read(runId, (run) => ({ all: openCalls(run), tenant: run.start.tenant }));
  const open = all.filter(({ prepared }) => !only || prepared.operationId === only.operationId);
  let left = 0;
  for (const { prepared, startedAt } of open) {
    const overdue = Date.now() > startedAt + prepared.timeoutMs + OVERDUE_MS;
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
  // A damaged run must not keep the others' calls open.
  await Promise.allSettled(
    lost.map(({ run_id, operation_id, retry }) =>
      closeLostCalls(trail, lease, run_id, { operationId: operation_id, retry: JSON.parse(retry) }),
    ),
  );
}
