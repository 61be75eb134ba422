import type { Actor, DataOf } from '../core/schemas/events.js';
import { openCalls } from '../core/state/run.js';
import type { RunWriter } from './journal/run-writer.js';

/** Temporal does not say who signalled, cancelled or terminated a workflow. */
export const SOMEONE_AT_TEMPORAL: Actor = { kind: 'unauthenticated', id: 'temporal' };

/** Ends a run that is still open. From this commit on, the gate admits nothing for it. */
export function revoke(run: RunWriter, via: DataOf<'run.revoked'>['via'], actor?: Actor, reason?: string): void {
  if (run.state.end) return;
  const inFlight = openCalls(run.state).map(({ prepared }) => prepared.callId);
  const data = { via, authenticated: actor !== undefined, inFlight };
  run.append('run.revoked', data, { reason: run.storeOptional(reason) }, actor ?? SOMEONE_AT_TEMPORAL);
}
