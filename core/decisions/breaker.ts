import type { BreakerSettings } from '../definitions/limits.js';
import type { RunState, Streak } from '../state/run.js';
import type { CallEnd } from './outcome.js';

const DEFAULT_REPEATS = 5;

/** The streak for which a run must stop and show a person what it is doing. */
export function goingNowhere(run: RunState, settings: BreakerSettings = {}): Streak | undefined {
  for (const streak of run.streaks.values()) {
    const repeats = (streak.cause === 'same_error' ? settings.sameError : settings.sameResult) ?? DEFAULT_REPEATS;
    if (repeats !== false && streak.operations.length >= repeats) return streak;
  }
  return undefined;
}

/** The health of an account that many runs share. A healthy account has none. */
export interface Breaker {
  failures: number;
  /** The operation that failed last. */
  last?: string;
  /** While it is open: how often it has opened in a row, when a call may next try, and the call that is trying. */
  open?: { times: number; until: number; probe?: string };
}

const FAILURES_TO_OPEN = 5;
const FIRST_PAUSE_MS = { failing: 1000, limited: 250 };
const MAX_PAUSE_MS = 60_000;
const MAX_RETRY_AFTER_MS = 15 * 60_000;
/** A probe's end is recorded long before this. If it never is, another may try. */
const PROBE_SLACK_MS = 120_000;

export type Health = 'healthy' | 'failing' | 'limited' | 'untested';

/** What a call's end says about the account. An answer about the request itself shows that the account works. */
export function healthOf(end: CallEnd): Health {
  if (end.ending === 'succeeded') return 'healthy';
  const { category = 'unexpected', status } = end;
  if (category === 'rate_limit' && end.ending !== 'rejected') return 'limited';
  if (status === 401 || ['server_error', 'connection', 'timeout', 'rate_limit'].includes(category)) return 'failing';
  return ['aborted', 'lease_expired', 'lost_worker', 'no_secret', 'target_changed', 'unexpected'].includes(category)
    ? 'untested'
    : 'healthy';
}

export function isShut(breaker: Breaker | undefined, now: number): boolean {
  return breaker?.open !== undefined && now < breaker.open.until;
}

/** An open breaker whose time is up lets one call through, and shuts behind it. */
export function withProbe(breaker: Breaker, callId: string, timeoutMs: number, now: number): Breaker {
  return {
    ...breaker,
    open: breaker.open && { ...breaker.open, probe: callId, until: now + timeoutMs + PROBE_SLACK_MS },
  };
}

export function afterCall(
  breaker: Breaker | undefined,
  { callId, operationId }: { callId: string; operationId: string },
  end: CallEnd,
  now: number,
): Breaker | undefined {
  const health = healthOf(end);
  const { open, failures = 0 } = breaker ?? {};
  // A call from before it opened tells nothing new.
  if (open && open.probe !== callId) return breaker;
  if (health === 'healthy') return undefined;
  if (health === 'untested') return open ? { failures, open: { times: open.times, until: now } } : breaker;
  if (!open && health === 'failing') {
    // One request that fails again and again may be to blame itself, and must not shut the account for everyone.
    if (breaker?.last === operationId && !isUnavailable(end)) return breaker;
    if (failures + 1 < FAILURES_TO_OPEN) return { failures: failures + 1, last: operationId };
  }

  const times = open?.times ?? 0;
  const asked = end.ending === 'succeeded' ? 0 : Math.min(end.retryAfterMs ?? 0, MAX_RETRY_AFTER_MS);
  const pauseMs = Math.max(Math.ceil(asked), Math.min(MAX_PAUSE_MS, FIRST_PAUSE_MS[health] * 2 ** times));
  return { failures: failures + 1, open: { times: times + 1, until: now + pauseMs } };
}

/** The vendor could not be reached, or says itself that it is down. */
function isUnavailable(end: CallEnd): boolean {
  return end.ending === 'not-executed' || (end.ending !== 'succeeded' && [502, 503, 529].includes(end.status ?? 0));
}
