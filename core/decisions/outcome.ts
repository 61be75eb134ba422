import type { RetrySettings } from '../definitions/tool.js';
import { toMs } from '../duration.js';
import { limits } from '../limits.js';
import type { DataOf } from '../schemas/events.js';
import { type Call, inDoubt, isResolved, metChangedTarget, type Operation, type RunState } from '../state/run.js';
import type { Placement } from './classify.js';

export interface RetryPolicy {
  attempts: number;
  delayMs: number;
  maxDelayMs: number;
  keyTtlMs: number;
}

/** `outage`: the provider's breaker is open, so the failure spends no attempt. */
export type CallEnd = (Placement & { outage?: true }) | { ending: 'succeeded' };
export type Judgement = Pick<DataOf<'call.finished'>, 'outcome' | 'reaction' | 'retryInMs'>;

export function retryPolicy(settings: RetrySettings = {}): RetryPolicy {
  return {
    attempts: settings.attempts ?? 4,
    delayMs: toMs(settings.delay ?? 500),
    maxDelayMs: toMs(settings.maxDelay ?? 60_000),
    // An hour short of the day that most vendors promise.
    keyTtlMs: toMs(settings.keyTtl ?? 23 * 3_600_000),
  };
}

/** The outcome table: what a call's end means, and what happens next. `jitter` is a random number below 1. */
export function judge(
  run: Pick<RunState, 'end'>,
  operation: Operation,
  call: Call,
  end: CallEnd,
  policy: RetryPolicy,
  jitter: number,
): Judgement {
  if (end.ending === 'succeeded') {
    return { outcome: 'succeeded', reaction: isResolved(operation) ? 'none' : 'continue' };
  }
  const doubt = inDoubt(operation, call) || (operation.effect !== 'read' && end.ending === 'perhaps-executed');
  const outcome = doubt ? 'unknown' : 'failed';
  // A late failure speaks for its own call only. It decides the operation if it removes the last doubt.
  const overtaken = call.finished ? operation.status !== 'unknown' || doubt : isResolved(operation);
  if (overtaken) return { outcome, reaction: 'none' };

  const keyInProgress = doubt && end.status === 409;
  const worthRepeating = (end.ending !== 'rejected' || keyInProgress) && !end.final;
  const safeToRepeat = !doubt || call.prepared.idempotent;
  // After a changed target, the next call takes a person's new yes, which bounds those.
  const isFree = end.outage || end.category === 'target_changed';
  const attempts = isFree ? 0 : operation.calls.filter((one) => !one.finished?.outage && !metChangedTarget(one)).length;
  const retryAfterMs = end.retryAfterMs ?? 0;
  if (worthRepeating && safeToRepeat && !run.end && attempts < policy.attempts && retryAfterMs <= limits.retryAfterMs) {
    const backoffMs = Math.min(policy.maxDelayMs, policy.delayMs * 2 ** Math.max(0, attempts - 1)) * (1 - jitter / 4);
    // A lost worker says nothing of the vendor, and its lease has been waited out already.
    const retryInMs = end.category === 'lost_worker' ? 0 : Math.ceil(Math.max(backoffMs, retryAfterMs));
    return { outcome, reaction: 'retry', retryInMs };
  }
  return { outcome, reaction: doubt ? 'settle' : 'report' };
}

/** Whether a late result says the opposite of how the operation was settled. */
export function contradicts(operation: Operation, { outcome }: Judgement): boolean {
  return operation.settlement !== undefined && outcome !== 'unknown' && outcome !== operation.status;
}
