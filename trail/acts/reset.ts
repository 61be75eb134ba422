import { isResolved } from '../../core/state/run.js';
import type { Errand } from '../coordination/outbox.js';
import type { RunWriter } from '../journal/run-writer.js';
import type { Transaction } from '../journal/transaction.js';
import { leaveQueue } from './queues.js';

/** How long after its time a retry may still come. */
const OVERDUE_MS = 15_000;

/** A reset workflow may have lost its wakes, and need not ask again for what its abandoned branch has begun. */
export async function afterReset(transaction: Transaction, run: RunWriter): Promise<void> {
  if (run.state.end) return;
  for (const { operationId, queued, calls, effect } of run.state.unresolved) {
    // The built-in loop asks for the same again.
    if (run.state.start.data.workflow && effect !== 'read' && calls.length > 0)
      run.enqueue({ kind: 'orphan', operationId, calls: calls.length, at: run.now + OVERDUE_MS });
    if (queued) await leaveQueue(transaction, run, queued.queue);
  }
  // Whatever is still asked for joins its queue again, in its old place.
  run.enqueue({ kind: 'signal', name: 'wake', wake: {} });
}

/** Gives up a write that nothing retries since a reset, or its repeats would wait for ever. False until that is clear. */
export async function closeOrphan(
  transaction: Transaction,
  run: RunWriter,
  { operationId, calls }: Extract<Errand, { kind: 'orphan' }>,
): Promise<boolean> {
  const operation = run.state.operations.get(operationId);
  if (!operation || isResolved(operation) || operation.status === 'unknown' || operation.calls.length > calls)
    return true;
  const { step, kind, name, effect, input, status, approval, queued, retryAt = 0 } = operation;
  const mayBeWaiting =
    status === 'calling' ||
    run.now < retryAt + OVERDUE_MS ||
    run.state.pause ||
    (approval?.status === 'pending' && run.now < approval.expiresAt) ||
    (queued && (await transaction.shared.isWaiting(queued.queue, run.state.id, operationId)));
  if (mayBeWaiting) return false;
  const error = run.store('The workflow was reset, and did not come back to this call.');
  run.append('call.denied', { operationId, step, kind, name, effect, reason: 'cancelled' }, { input, error });
  return true;
}
