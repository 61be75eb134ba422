import { type Done, type Progress, WAKE_ON_RESUME } from '../protocol.js';
import type { DenialReason, OperationFacts, Versions } from '../schemas/events.js';
import { type Approval, inDoubt, isResolved, type Operation, type RunState } from '../state/run.js';
import { type Shortfall, shortfall } from './budget.js';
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
  /** Its `rule` is a digest here. */
  requirement?: Requirement;
  /** Set if the call is bad before any rule is asked. */
  refusal?: Refusal;
}

export type Decision =
  | { kind: 'admit'; approval?: Approval }
  | ({ kind: 'deny'; approval?: Approval } & Refusal)
  | { kind: 'ask'; requirement: Requirement; replaces?: Approval }
  | { kind: 'join'; approval: Approval }
  | { kind: 'pause'; shortfall: Shortfall }
  | Extract<Progress<never>, { kind: 'wait' }>;

/** How often a workflow looks whether a journal that lost its events has been put right. */
export const DIVERGED_RECHECK_MS = 60_000;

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
export function decide(run: RunState, proposal: Proposal, now: number): Decision {
  const operation = run.operations.get(proposal.facts.operationId);
  if (run.end) {
    const reason = run.end.status === 'revoked' ? 'revoked' : 'ended';
    return { kind: 'deny', reason, message: `The run is ${run.end.status}, so the call was not made.` };
  }
  if (run.pause?.type === 'journal.diverged') return { kind: 'wait', on: WAKE_ON_RESUME, forMs: DIVERGED_RECHECK_MS };

  // A request that was made stands, whatever the tool's rule has become since.
  const standing = operation?.approval && ruleOnRequest(operation.approval, now);
  if (standing) return standing;
  if (run.pause) return { kind: 'wait', on: WAKE_ON_RESUME };
  const lacking = shortfall(run, run.budget, operation ? 0 : 1, now);
  if (lacking) return { kind: 'pause', shortfall: lacking };

  const refusal = proposal.refusal ?? (operation && unsafeRetry(operation, proposal, now));
  if (refusal) return { kind: 'deny', ...refusal };
  return findApproval(run, operation, proposal, now);
}

function ruleOnRequest(approval: Approval, now: number): Decision | undefined {
  if (approval.status === 'denied') {
    return { kind: 'deny', reason: 'denied', message: 'A person denied this call.', approval };
  }
  if (approval.status === 'expired' || now >= approval.expiresAt) {
    const message = 'The approval request expired, so the call was not made.';
    return { kind: 'deny', reason: 'expired', message, approval };
  }
  if (approval.status !== 'pending') return undefined;
  return { kind: 'wait', on: approval.request.data.approvalId, forMs: approval.expiresAt - now };
}

/** Repeating a write that was perhaps executed is safe only as the same request, under a key still remembered. */
function unsafeRetry(operation: Operation, proposal: Proposal, now: number): Refusal | undefined {
  const [first] = operation.calls;
  if (!first) return undefined;
  const refuse = (message: string): Refusal => ({ reason: 'unsafe_retry', message });
  if (operation.effect !== proposal.facts.effect) return refuse("The tool's effect changed between two attempts.");
  if (!inDoubt(operation)) return undefined;
  if (first.prepared.versions.tool !== proposal.versions.tool) return refuse('The tool changed between two attempts.');
  if (now - first.startedAt >= proposal.retry.keyTtlMs) return refuse('The vendor may have forgotten the key.');
  return undefined;
}

function findApproval(run: RunState, operation: Operation | undefined, proposal: Proposal, now: number): Decision {
  const { requirement, facts } = proposal;
  const sameTool = ({ request: { data } }: Approval): boolean =>
    data.name === facts.name &&
    data.toolVersion === proposal.versions.tool &&
    data.externalPrincipal === proposal.externalPrincipal;
  const sameRule = ({ request: { data } }: Approval): boolean =>
    data.scope === 'run' && requirement?.scope === 'run' && data.rule === requirement.rule;

  const own = operation?.approval;
  // The approver saw this operation's own arguments, or the rule that admits them.
  const seen = own && (own.request.data.operationId === facts.operationId || sameRule(own));
  if (own && seen && sameTool(own)) return { kind: 'admit', approval: own };
  if (!requirement) return { kind: 'admit' };

  const shared = [...run.approvals.values()].filter((one) => sameRule(one) && sameTool(one) && now < one.expiresAt);
  const granted = shared.find(({ status }) => status === 'approved');
  if (granted) return { kind: 'admit', approval: granted };
  const pending = shared.find(({ status }) => status === 'pending');
  return pending ? { kind: 'join', approval: pending } : { kind: 'ask', requirement, replaces: own };
}
