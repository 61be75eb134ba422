import { isToolError } from '../errors.js';
import type { Request } from '../state/run.js';
import type { Placement } from './classify.js';

/** A request that one call has made with `ctx.fetch`. */
export interface Sent {
  requestId: string;
  /** Its method and URL. */
  place: string;
  digest: string;
  isWrite: boolean;
  /** The idempotency key that the vendor's SDK chose, and the one that was sent. */
  theirKey?: string;
  key?: string;
  /** Absent while it is out. */
  end?: Placement | { ending: 'succeeded' };
  /** It repeats a request that was perhaps executed. */
  inheritsDoubt?: boolean;
  retried?: boolean;
}

function isInDoubt({ isWrite, end, inheritsDoubt, retried }: Sent): boolean {
  if (!isWrite || retried || !end || end.ending === 'succeeded') return false;
  return end.ending === 'perhaps-executed' || inheritsDoubt === true;
}

/** Whether a request repeats one that failed, and whether the outcome table lets it leave. */
export function ruleOnNext(
  earlier: Sent[],
  next: Pick<Sent, 'place' | 'digest' | 'isWrite' | 'theirKey'>,
  idempotent: boolean,
): { retries?: Sent; inheritsDoubt: boolean; allowed: boolean } {
  const retries = earlier.findLast(
    ({ end, retried, place, digest, theirKey }) =>
      end &&
      end.ending !== 'succeeded' &&
      !retried &&
      place === next.place &&
      (digest === next.digest || (theirKey !== undefined && theirKey === next.theirKey)),
  );
  const inheritsDoubt = retries !== undefined && isInDoubt(retries);
  // Any other write could be the same one with a new timestamp or boundary.
  const allowed = !next.isWrite || !earlier.some(isInDoubt) || (idempotent && inheritsDoubt);
  return { retries, inheritsDoubt, allowed };
}

/**
 * A new attempt sends only what the earlier ones did, until it has come as far as they had. Any other write could be
 * one of theirs with a new timestamp, and so with a new key.
 */
export function retraces(earlier: Request[], sent: Sent[], next: Sent): boolean {
  const acted = earlier.filter(
    ({ prepared, finished }) =>
      prepared.isWrite && finished?.ending !== 'not-executed' && finished?.ending !== 'rejected',
  );
  const keys = acted.map(({ prepared }) => prepared.idempotencyKey);
  const last = earlier.findLast(({ prepared }) => prepared.isWrite)?.prepared.idempotencyKey;
  return keys.length === 0 || [...keys, last].includes(next.key) || sent.some(({ key }) => key === last);
}

/** How a call that threw ended, by what its requests did. Nothing, if they do not tell. */
export function placeByRequests(sent: Sent[], error: unknown, standard: Placement): Placement | undefined {
  const doubt = sent.find(isInDoubt)?.end as Placement | undefined;
  if (doubt)
    return {
      ...doubt,
      ending: 'perhaps-executed',
      final: doubt.final ?? (doubt.ending === 'rejected' && doubt.status !== 409),
    };
  if (sent.some(({ isWrite, end }) => isWrite && !end)) return { ...standard, ending: 'perhaps-executed' };
  if (isToolError(error) || sent.some(({ isWrite, end }) => isWrite && end?.ending === 'succeeded')) return undefined;
  const last = sent.at(-1)?.end;
  if (!last || last.ending === 'succeeded') return undefined;
  // No write was acted on, so whatever became of a read, the call had no effect.
  return last.ending === 'perhaps-executed' ? { ...last, ending: 'not-executed' } : last;
}
