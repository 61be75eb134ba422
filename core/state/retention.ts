import { type Duration, toMs } from '../duration.js';
import type { ContentRef } from '../schemas/fields.js';
import type { RunView } from '../schemas/views.js';
import type { RunState } from './run.js';

/** `evidence` is what decisions and writes rest on; `transcript` is the rest. Each has its own key in each run. */
export const retentions = ['evidence', 'transcript'] as const;
export type Retention = (typeof retentions)[number];
export type RetentionSettings = { [Class in Retention]?: Duration | 'forever' };

const DEFAULTS = { transcript: '90d', evidence: 'forever' } as const;

export function retentionOf(ref: ContentRef): Retention {
  return ref.transcript ? 'transcript' : 'evidence';
}

export function isErased(run: Pick<RunState, 'erased'>, ref: ContentRef): boolean {
  return run.erased.has(retentionOf(ref));
}

/** How long after a run's end a class stays. No transcript outlasts its evidence. */
export function periodOf(settings: RetentionSettings | undefined, retention: Retention): number {
  const period = settings?.[retention] ?? DEFAULTS[retention];
  const ms = period === 'forever' ? Number.POSITIVE_INFINITY : toMs(period);
  return retention === 'transcript' ? Math.min(ms, periodOf(settings, 'evidence')) : ms;
}

/** `kept` is whether the run, or one above it, is held. */
export function retentionView(
  run: Pick<RunState, 'erased' | 'end'>,
  kept: boolean,
  settings: RetentionSettings | undefined,
): RunView['retention'] {
  const of = (retention: Retention): RunView['retention'][Retention] => {
    const at =
      run.end && !kept && !run.erased.has(retention)
        ? new Date(Date.parse(run.end.event.time) + periodOf(settings, retention))
        : undefined;
    return { expiresAt: at?.toJSON() ?? null, erasedAt: run.erased.get(retention) ?? null };
  };
  return { kept, transcript: of('transcript'), evidence: of('evidence') };
}

/** A run whose workflow Temporal has lost gets no archive. */
const ARCHIVE_WAIT_MS = 10 * 60_000;
export const CLOSING = 'Its workflow is still closing.';

export const keptBy = (id: string): string => `${id} is kept. Release it with: ledgerun keep ${id} --release`;

/** Why a run's content must stay for now. `line` is the run and then its ancestors. */
export function erasureBlock(line: RunState[], hasErrands: boolean, now: number): string | undefined {
  const [run] = line as [RunState];
  const [kept, live] = [line.find((one) => one.kept), line.find((one) => !one.end)];
  if (kept) return keptBy(kept.id);
  if (live) return `${live.id} is still going. Revoke it first.`;
  const [open] = run.unresolved;
  if (open)
    return open.status === 'unknown'
      ? `A write's outcome is unknown. First: ledgerun settle ${open.operationId}`
      : 'A call is still out.';
  const isRecent = now < Date.parse(run.end?.event.time ?? '') + ARCHIVE_WAIT_MS;
  return isRecent && (hasErrands || run.archived.size === 0) ? CLOSING : undefined;
}
