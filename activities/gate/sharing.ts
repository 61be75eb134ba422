import { afterCall, type Breaker } from '../../core/decisions/breaker.js';
import type { CallEnd } from '../../core/decisions/outcome.js';
import { tenantLimits } from '../../core/definitions/limits.js';
import type { DataOf } from '../../core/schemas/events.js';
import { shared } from '../../core/state/charges.js';
import type { RunWriter } from '../../trail/journal/run-writer.js';
import type { Transaction } from '../../trail/journal/transaction.js';
import type { Passage } from './passage.js';

/** What a call shares with other trees of runs. */
export type Sharing = Pick<DataOf<'call.prepared'>, 'metered' | 'credential' | 'mutates'>;

export const breakerName = (key: string): string => `breaker:${key}`;

export function sharingOf({ tenant, limits, action, credentialIsFailing = false }: Passage): Sharing {
  const key = action.credentialKey ?? action.externalPrincipal;
  return {
    metered: tenantLimits(limits, tenant) !== undefined,
    mutates: action.mutates,
    credential:
      key === null
        ? undefined
        : { key, capped: slotsOf(limits, action.externalPrincipal) !== undefined, watched: credentialIsFailing },
  };
}

export function slotsOf({ accounts }: Passage['limits'], principal: string | null): number | undefined {
  return principal === null ? undefined : accounts?.[principal]?.concurrency;
}

/** A healthy account without a cap is not locked, or all workers would take turns at it. */
export function locksOf(tenant: string, { metered, credential, mutates }: Sharing, failed = false): string[] {
  const touchesCredential = credential && (credential.capped || credential.watched || failed);
  return [
    ...(metered ? [shared.tenant(tenant)] : []),
    ...(touchesCredential ? [shared.credential(credential.key)] : []),
    ...(mutates ? [shared.target(mutates)] : []),
  ];
}

/** Tells an account's breaker how a call ended, and wakes those whom that concerns. Returns whether it is open. */
export async function reportToBreaker(
  { shared: state, now }: Transaction,
  run: RunWriter,
  call: DataOf<'call.prepared'>,
  end: CallEnd,
): Promise<boolean> {
  const { credential } = call;
  if (!credential || (end.ending === 'succeeded' && !credential.watched)) return false;
  const queue = breakerName(credential.key);
  const before = await state.get<Breaker>(queue);
  const after = afterCall(before, call, end, now);
  if (after !== before) {
    state.set(queue, after);
    if (after?.open)
      run.enqueue({ kind: 'release', queue, lock: shared.credential(credential.key), at: after.open.until });
    else if (before?.open) await state.release(queue, 'all');
  }
  return after?.open !== undefined;
}
