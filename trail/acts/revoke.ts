import type { DataOf } from '../../core/schemas/events.js';
import type { Actor } from '../../core/schemas/fields.js';
import { openCalls } from '../../core/state/run.js';
import type { RunWriter } from '../journal/run-writer.js';
import type { Transaction } from '../journal/transaction.js';

/** Temporal does not say who signalled, cancelled or terminated a workflow. */
export const SOMEONE_AT_TEMPORAL: Actor = { kind: 'unauthenticated', id: 'temporal' };

/** Ends a run that is still open. Its descendants end in the same commit, and the gate admits nothing after it. */
export async function revoke(
  transaction: Transaction,
  run: RunWriter,
  via: DataOf<'run.revoked'>['via'],
  actor = SOMEONE_AT_TEMPORAL,
  reason?: string,
): Promise<void> {
  if (run.state.end) return;
  const tree = [run, ...(await transaction.descendants(run))];
  const inFlight = tree.flatMap(({ state }) => openCalls(state)).map(({ prepared }) => prepared.callId);
  const data = { via, authenticated: actor.kind !== 'unauthenticated', inFlight };
  run.append('run.revoked', data, { reason: run.storeOptional(reason) }, actor);
  if (via === 'api' || via === 'parent') run.enqueue({ kind: 'signal', name: 'revoke', wake: { at: run.head } });
}
