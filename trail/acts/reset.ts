import { isResolved, type Operation } from '../../core/state/run.js';
import type { Errand } from '../coordination/outbox.js';
import type { RunWriter } from '../journal/run-writer.js';
import type { Transaction } from '../journal/transaction.js';
import { leaveQueue } from './queues.js';

/** A workflow that means to go on with an operation does so within this time. */
const OVERDUE_MS = 15_000;
const MAX_REST_MS = 5 * 60_000;

type Orphan = Extract<Errand, { kind: 'orphan' }>;

/** A reset workflow may have lost its wakes, and need not ask again for what its abandoned branch has begun. */
export async function afterReset(transaction: Transaction, run: RunWriter): Promise<void> {
  if (run.state.end) return;
  for (const { operationId, queued, calls, child } of run.state.unresolved) {
    // The built-in loop asks for the same again.
    if (run.state.start.data.workflow && !child)
      run.enqueue({ kind: 'orphan', operationId, calls: calls.length, at: run.now + OVERDUE_MS });
    if (queued) await leaveQueue(transaction, run, queued.queue);
  }
  // Whatever is still asked for joins its queue again, in its old place.
  run.enqueue({ kind: 'signal', name: 'wake', wake: {} });
}

/** Ends a wait that nothing drives any more, if that holds up others or shows as the run's. `isBusy` is the workflow. */
export async function closeOrphan(
  transaction: Transaction,
  run: RunWriter,
  orphan: Orphan,
  isBusy: boolean,
): Promise<void> {
  const operation = run.state.operations.get(orphan.operationId);
  if (!operation || isResolved(operation) || operation.status === 'unknown' || operation.calls.length > orphan.calls)
    return;
  if (isBusy || (await mayBeDriven(transaction, run, operation)))
    return run.enqueue({ ...orphan, at: nextLook(run, operation) });

  const { operationId, step, kind, name, effect, input, approval, queued, calls } = operation;
  if (approval?.status === 'pending')
    run.append('approval.expired', { approvalId: approval.request.data.approvalId }, {});
  // Any other does no harm, and the workflow may yet come to it.
  const isInTheWay =
    (effect !== 'read' && calls.length > 0) || queued?.cause === 'write_unknown' || queued?.cause === 'breaker';
  if (!isInTheWay) return;
  const error = run.store('The workflow was reset, and did not come back to this call.');
  run.append('call.denied', { operationId, step, kind, name, effect, reason: 'cancelled' }, { input, error });
}

async function mayBeDriven({ shared }: Transaction, { state, now }: RunWriter, operation: Operation): Promise<boolean> {
  const { operationId, status, approval, queued, retryAt = 0 } = operation;
  if (status === 'calling' || state.pause || now < Math.max(retryAt, state.updatedAt) + OVERDUE_MS) return true;
  if (approval?.status === 'pending') return now < approval.expiresAt;
  return queued !== undefined && shared.isWaiting(queued.queue, state.id, operationId);
}

/** The longer a run has been quiet, the rarer the looks. */
function nextLook({ state, now }: RunWriter, { retryAt = 0 }: Operation): number {
  const overdue = Math.max(retryAt, state.updatedAt) + OVERDUE_MS;
  return overdue > now ? overdue : now + Math.min(now - state.updatedAt, MAX_REST_MS);
}
