import { LedgerunError } from '../../core/errors.js';
import type { RevocationRequest } from '../../core/schemas/requests.js';
import type { Revocation, RunView } from '../../core/schemas/views.js';
import { revoke } from '../../trail/acts/revoke.js';
import { actorOf } from '../../trail/identities.js';
import { type Context, requireOpen, scopeOf, writeRun } from '../context.js';
import { changeRun, inFlightAt } from './views.js';

const ROUNDS = 2;

/** Once this returns, no call is admitted for the run or its descendants. Revoking twice is harmless. */
export function revokeRun(context: Context, runId: string, reason?: string): Promise<RunView> {
  return changeRun(context, runId, async (run, transaction) => {
    if (run.state.end?.status === 'revoked') return;
    requireOpen(run.state);
    await revoke(transaction, run, 'api', actorOf(context.caller), reason);
  });
}

/** Revokes every open run that matches all that is named. It does not stop new ones from being launched. */
export async function revokeAll(context: Context, { reason, ...filter }: RevocationRequest): Promise<Revocation> {
  const { trail, caller } = context;
  const initiator = filter.initiator && (await trail.identities.idOf(caller.tenant, filter.initiator));
  if (filter.initiator && !initiator) {
    throw new LedgerunError(
      'not_found',
      `Nobody is named "${filter.initiator}". \`ledgerun tokens list\` shows the names.`,
    );
  }
  const revoked = new Set<string>();
  const inFlight = new Set<string>();
  const tried = new Set<string>();
  const failures: unknown[] = [];
  const revokeOne = (id: string): Promise<void> =>
    writeRun(context, id, async (run, transaction) => {
      await revoke(transaction, run, 'api', actorOf(caller), reason);
      return run.state.end;
    }).then(
      (end) => {
        if (end?.status === 'revoked') revoked.add(id);
        for (const callId of inFlightAt(end)) inFlight.add(callId);
      },
      (error: unknown) => void failures.push(error),
    );
  // A run that was open a moment ago may have started a child of the agent in question since.
  for (let round = 0; round < ROUNDS; round++) {
    const ids = (await trail.queries.open(scopeOf(context), { ...filter, initiator })).filter((id) => !tried.has(id));
    for (const id of ids) tried.add(id);
    await Promise.all(ids.map(revokeOne));
  }
  // One damaged run must not save the others, so this comes last.
  if (failures.length > 0) throw failures[0];
  return { revoked: [...revoked], inFlight: [...inFlight] };
}
