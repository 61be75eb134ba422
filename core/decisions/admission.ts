import type { BreakerSettings } from '../definitions/limits.js';
import { type Done, type Progress, WAKE_ON_RESUME } from '../protocol.js';
import type { DataOf, OperationFacts } from '../schemas/events.js';
import type { Amounts, Cost, DenialReason, OperationRef, QueueCause, Versions } from '../schemas/fields.js';
import { shared } from '../state/charges.js';
import {
  type Approval,
  inDoubt,
  isResolved,
  metChangedTarget,
  type Operation,
  type RunState,
  type Streak,
} from '../state/run.js';
import { type Breaker, goingNowhere, isShut } from './breaker.js';
import { type Account, type Shortfall, shortfall, stillShort, TENANT, untilTomorrow } from './budget.js';
import { findCover, ruleOnRequest } from './cover.js';
import type { RetryPolicy } from './outcome.js';
import type { Requirement } from './policy.js';

export interface Refusal {
  reason: DenialReason;
  /** What the model reads. */
  message: string;
}

/** An operation as a worker proposes to call it now, under the code that it runs. */
export interface Proposal {
  facts: OperationFacts;
  versions: Versions;
  externalPrincipal: string | null;
  idempotent: boolean;
  retry: RetryPolicy;
  breakers?: BreakerSettings;
  /** The most that the call can cost. */
  reserve: Cost;
  requirement?: Requirement;
  /** A digest of the requirement's rule. */
  rule?: string;
  /** The approval that it needs if it would repeat a write. */
  ifDuplicate?: Requirement;
  /** A keyed digest of the arguments. */
  argsDigest?: string;
  /** The digest of the recorded arguments that it was made from, if there were any. */
  basis?: string;
  write?: { fingerprint: string; asGiven?: string; context?: string; keyed: boolean; repeatable: boolean };
  /** Set if the call is bad before any rule is asked. */
  refusal?: Refusal;
}

/** What lies outside the run and bears on the call, read under the same locks. */
export interface Surroundings {
  /** The run's own, then its ancestors', then its tenant's if that has a budget. */
  accounts: Account[];
  slots: { cause: QueueCause; queue: string; open: number; limit: number }[];
  /** Those that a critical run may not take this step over. */
  gaps?: string[];
  /** The call's credential, if an operator has locked it. */
  locked?: string;
  breaker?: { queue: string; state: Breaker | undefined };
  /** The latest write with the same fingerprint that has, or may have, taken place. `isSame` compares all else. */
  earlier?: { ref: OperationRef; status: Operation['status']; isSame: boolean };
}

export type Decision =
  | { kind: 'admit'; approval?: Approval }
  | ({ kind: 'deny'; approval?: Approval } & Refusal)
  | { kind: 'ask'; requirement: Requirement; replaces?: DataOf<'approval.requested'>['replaces'] }
  | { kind: 'join'; approval: Approval }
  | { kind: 'reuse'; from: OperationRef }
  | { kind: 'queue'; cause: QueueCause; queue: string }
  | { kind: 'pause'; shortfall: Shortfall }
  | { kind: 'trip'; streak: Streak }
  | { kind: 'block'; gaps: string[] }
  | { kind: 'resume' }
  | Extract<Progress<never>, { kind: 'wait' }>;

const MIN_RECHECK_MS = 5 * 60_000;
const MAX_RECHECK_MS = 86_400_000;

/**
 * Those who wait for a shared limit are woken. This is for a turn that is lost with a run. The wait doubles, since each
 * look adds to a history that a workflow of one's own cannot start anew.
 */
export function recheckMs(since: number, now: number): number {
  return Math.min(MAX_RECHECK_MS, Math.max(MIN_RECHECK_MS, now - since));
}

/** When a workflow looks again whether a journal that lost its events has been put right. Nothing would wake it. */
export function divergedRecheckMs(since: number, now: number): number {
  return Math.min(3_600_000, Math.max(60_000, now - since));
}

/**
 * The answer to attempt number `attempt`, if the journal already holds one. Without an answer, the attempt
 * goes on to admission. The caller has dealt with an open call.
 */
export function recorded(
  run: RunState,
  operation: Operation | undefined,
  attempt: number,
  now: number,
): Progress<Done> | undefined {
  if (!operation) return undefined;
  if (run.end) return { kind: 'stop' };
  const { operationId, status, calls, retryAt = now } = operation;
  if (isResolved(operation)) return { kind: 'done', value: { operationId, succeeded: status === 'succeeded' } };
  if (status === 'unknown') return { kind: 'wait', on: operationId };
  if (status === 'retrying' && attempt <= calls.length) {
    return { kind: 'retry', attempt: calls.length + 1, afterMs: Math.max(0, retryAt - now) };
  }
  return undefined;
}

/** Whether the next call of an operation may leave. The order of the checks is the order of their authority. */
export function decide(run: RunState, proposal: Proposal, around: Surroundings, now: number): Decision {
  const operation = run.operations.get(proposal.facts.operationId);
  if (run.end) {
    const reason = run.end.status === 'revoked' ? 'revoked' : 'ended';
    return { kind: 'deny', reason, message: `The run is ${run.end.status}, so the call was not made.` };
  }
  if (run.pause?.type === 'journal.diverged')
    return { kind: 'wait', on: WAKE_ON_RESUME, forMs: divergedRecheckMs(Date.parse(run.pause.time), now) };

  const stopped =
    (operation?.approval && ruleOnRequest(operation.approval, now)) ??
    whilePaused(run, around, now) ??
    mayGoOn(run, operation, proposal, around) ??
    refusalOf(operation, proposal, around, now);
  if (stopped) return stopped;
  if (around.gaps?.length) return { kind: 'block', gaps: around.gaps };

  const repeat = operation?.calls.length ? undefined : asRepeat(proposal, around);
  if (repeat && repeat.kind !== 'duplicate') return repeat;
  const cover = findCover(run, operation, proposal, repeat?.of, now);
  return (cover.kind === 'admit' && roomFor(operation, proposal, around, now)) || cover;
}

function whilePaused({ pause }: RunState, { accounts }: Surroundings, now: number): Decision | undefined {
  if (!pause) return undefined;
  if (pause.type !== 'budget.reached' || pause.data.owner !== TENANT) return { kind: 'wait', on: WAKE_ON_RESUME };
  // A tenant's budget comes back without anyone resuming this run: it is raised, or the day ends.
  const tenant = accounts.find(({ owner }) => owner === TENANT);
  if (!tenant || !stillShort(tenant, pause.data)) return { kind: 'resume' };
  return {
    kind: 'wait',
    on: WAKE_ON_RESUME,
    forMs: Math.min(recheckMs(Date.parse(pause.time), now), untilTomorrow(now)),
  };
}

/** Limits that nothing gives back, so that they stop a run before it asks anyone anything. */
function mayGoOn(
  run: RunState,
  operation: Operation | undefined,
  proposal: Proposal,
  { accounts }: Surroundings,
): Decision | undefined {
  const streak = operation ? undefined : goingNowhere(run, proposal.breakers);
  if (streak) return { kind: 'trip', streak };
  return withinBudgets(accounts, ({ owner, meter }) => ({
    steps: owner === TENANT ? 0 : Number(!operation),
    timeMs: 1,
    // A limit of no errors still lets a run start.
    errors: Math.min(1, meter.errors),
  }));
}

function refusalOf(
  operation: Operation | undefined,
  proposal: Proposal,
  { accounts, locked }: Surroundings,
  now: number,
): Decision | undefined {
  if (locked) return { kind: 'deny', ...lockedOut(locked) };
  const refusal = proposal.refusal ?? (operation && unsafeRetry(operation, proposal, now));
  if (refusal) return { kind: 'deny', ...refusal };
  if (proposal.reserve.nanoUsd !== null || accounts.every(({ budget }) => budget.nanoUsd === undefined))
    return undefined;
  const { name } = proposal.facts;
  const fix = `Add it to the config: prices: { '${name}': { input: …, output: … } }, in dollars for a million tokens.`;
  return {
    kind: 'deny',
    reason: 'unpriced',
    message: `The model ${name} has no known price, so a usd budget cannot hold. ${fix}`,
  };
}

export function lockedOut(credential: string): Refusal {
  return {
    reason: 'locked',
    message: `An operator has locked the credential ${credential}, so the call was not made.`,
  };
}

/** Repeating a write that was perhaps executed is safe only as the same request, under a key still remembered. */
function unsafeRetry(operation: Operation, proposal: Proposal, now: number): Refusal | undefined {
  if (operation.calls.length === 0) return undefined;
  const refuse = (message: string): Refusal => ({ reason: 'unsafe_retry', message });
  if (operation.effect !== proposal.facts.effect) return refuse("The tool's effect changed between two attempts.");
  const first = operation.calls.find((call) => !metChangedTarget(call));
  if (!first || !inDoubt(operation)) return undefined;
  const { versions, externalPrincipal } = first.prepared;
  if (versions.tool !== proposal.versions.tool || externalPrincipal !== proposal.externalPrincipal) {
    return refuse('The tool or its account changed between two attempts.');
  }
  if (now - first.startedAt >= proposal.retry.keyTtlMs) return refuse('The vendor may have forgotten the key.');
  return undefined;
}

function asRepeat(
  { write, facts }: Proposal,
  { earlier }: Surroundings,
): Decision | { kind: 'duplicate'; of: OperationRef } | undefined {
  if (!write || !earlier) return undefined;
  if (!isResolved(earlier)) {
    const cause = earlier.status === 'unknown' ? 'write_unknown' : 'write_in_flight';
    return { kind: 'queue', cause, queue: shared.write(earlier.ref.operationId) };
  }
  if (write.keyed && earlier.isSame && earlier.status === 'succeeded') return { kind: 'reuse', from: earlier.ref };
  // Writing A, B, A to a file must leave A.
  const simplyRuns = !write.keyed && (facts.effect === 'reversible' || write.repeatable);
  return simplyRuns ? undefined : { kind: 'duplicate', of: earlier.ref };
}

/** What the call takes while it is out: a reservation, a slot, and its account's goodwill. */
function roomFor(
  operation: Operation | undefined,
  { facts, reserve }: Proposal,
  around: Surroundings,
  now: number,
): Decision | undefined {
  if (facts.kind === 'agent') return undefined;
  const short = withinBudgets(around.accounts, ({ owner }) => ({
    steps: Number(owner === TENANT && !operation?.calls.length),
    tokens: reserve.tokens,
    nanoUsd: reserve.nanoUsd ?? 0,
  }));
  if (short) return short;
  if (around.breaker && isShut(around.breaker.state, now))
    return { kind: 'queue', cause: 'breaker', queue: around.breaker.queue };
  const full = around.slots.find(({ open, limit }) => open >= limit);
  return full && { kind: 'queue', cause: full.cause, queue: full.queue };
}

/** Nobody is paused while open calls hold a reservation that they may not use up. */
function withinBudgets(accounts: Account[], need: (account: Account) => Partial<Amounts>): Decision | undefined {
  for (const account of accounts) {
    const lacking = shortfall(account, need(account));
    if (!lacking) continue;
    const { held, ...rest } = lacking;
    return held ? { kind: 'queue', cause: 'reservation', queue: account.queue } : { kind: 'pause', shortfall: rest };
  }
  return undefined;
}
