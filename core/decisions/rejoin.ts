import { isResolved, mayHaveActed, type Operation, type RunState } from '../state/run.js';

/** A launched process's request. */
export interface Ask {
  digest: string;
  /** A digest of the process's own idempotency key. */
  key?: string;
  /** The occurrences of the same request that someone is still waiting for. */
  attended: number[];
  repeatable: boolean;
}

/** A process has no steps. So a request is an earlier operation that is asked for again, or else the next one. */
export function occurrenceOf(run: RunState, ask: Ask): number {
  const asks = run.asks.get(ask.digest);
  const keyed = ask.key === undefined ? undefined : asks?.byKey.get(ask.key);
  const earlier =
    keyed && (keyed.status === 'succeeded' || !isResolved(keyed))
      ? keyed
      : [...(asks?.open ?? [])].find((operation) => mayJoin(run, operation, ask));
  // Each request after the end is refused on its own, so that the journal shows it.
  return (!run.end && earlier?.ask?.occurrence) || Math.max(asks?.last ?? 0, ...ask.attended) + 1;
}

function mayJoin(run: RunState, operation: Operation, { attended, repeatable }: Ask): boolean {
  const { ask, status, approval, effect, queued, settlement } = operation;
  // Some clients give up without hanging up.
  const needsPerson = approval?.status === 'pending' || queued?.cause === 'write_unknown';
  if (attended.includes(ask?.occurrence ?? 0)) return needsPerson && !repeatable;
  return !(status === 'succeeded' && effect === 'reversible' && !settlement && mayBeOverwritten(run, operation));
}

/** Writing A, B, A must leave A. Writes that were out together, and have no target in common, are just asked for again. */
function mayBeOverwritten(run: RunState, { calls, closedAt = 0 }: Operation): boolean {
  const own = calls.at(-1);
  return [...run.operations.values()].some(({ effect, calls: theirs }) => {
    const other = theirs.findLast(mayHaveActed);
    if (!own || !other || effect === 'read' || other.seq <= own.seq) return false;
    const [target, otherTarget] = [own.prepared.mutates, other.prepared.mutates];
    return target && otherTarget ? target === otherTarget : other.startedAt >= closedAt;
  });
}
