import type { DataOf } from '../schemas/events.js';
import type { OperationRef } from '../schemas/fields.js';
import { type Approval, metChangedTarget, type Operation, type RunState } from '../state/run.js';
import type { Decision, Proposal } from './admission.js';
import { type Requirement, sameTerms } from './policy.js';
import { mayApprove } from './roles.js';

type Covering = Extract<Decision, { kind: 'admit' | 'ask' | 'join' }>;

/** What has become of a request that was made. It stands, whatever the tool's rule has become since. */
export function ruleOnRequest(approval: Approval, now: number): Decision | undefined {
  const deny = (reason: 'denied' | 'withdrawn' | 'expired', message: string): Decision => ({
    kind: 'deny',
    reason,
    message,
    approval,
  });
  if (approval.status === 'denied') return deny('denied', 'A person denied this call.');
  if (approval.status === 'withdrawn') return deny('withdrawn', 'A person withdrew the approval of this call.');
  if (approval.status === 'expired' || now >= approval.expiresAt) {
    return deny('expired', 'The approval request expired, so the call was not made.');
  }
  if (approval.status !== 'pending') return undefined;
  return { kind: 'wait', on: approval.request.data.approvalId, forMs: approval.expiresAt - now };
}

/** The approval that covers a call, or the request that it needs. `duplicate` is a write that it may repeat. */
export function findCover(
  run: RunState,
  operation: Operation | undefined,
  proposal: Proposal,
  duplicate: OperationRef | undefined,
  now: number,
): Covering {
  const outdated = operation?.calls.filter(metChangedTarget) ?? [];
  const hasMoved = outdated.length > 0 && outdated.at(-1) === operation?.calls.at(-1);
  const requirement = duplicate || hasMoved ? (proposal.ifDuplicate ?? proposal.requirement) : proposal.requirement;
  const own = operation?.approval;
  const moved = outdated.map(({ prepared }) => run.approvals.get(prepared.approvalId ?? ''));
  const fits = (approval: Approval): boolean =>
    !moved.includes(approval) && covers(run, approval, proposal, requirement, now);
  // Only someone who was shown the earlier write can allow a second.
  const told =
    own?.request.type === 'approval.requested' && own.request.data.earlier?.operationId === duplicate?.operationId;
  if (own && fits(own) && (!duplicate || told)) return { kind: 'admit', approval: own };
  if (!requirement) return { kind: 'admit' };

  const others = duplicate ? [] : [...run.approvals.values()].filter((one) => now < one.expiresAt && fits(one));
  const granted = others.find(({ status }) => status === 'approved');
  if (granted) return { kind: 'admit', approval: granted };
  const pending = others.find(({ status }) => status === 'pending');
  if (pending) return { kind: 'join', approval: pending };
  const why = own && moved.includes(own) ? 'target' : own && fits(own) ? 'duplicate' : 'changed';
  const replaces: DataOf<'approval.requested'>['replaces'] = own && { approvalId: own.request.data.approvalId, why };
  return { kind: 'ask', requirement, replaces };
}

/** Whether what an approver said yes to is this call, under the rule that holds now. */
function covers(
  run: RunState,
  { request, operationId }: Approval,
  proposal: Proposal,
  requirement: Requirement | undefined,
  now: number,
): boolean {
  const { facts, versions, externalPrincipal, argsDigest } = proposal;
  const { data } = request;
  if (data.name !== facts.name || data.toolVersion !== versions.tool || data.externalPrincipal !== externalPrincipal)
    return false;
  if (request.type === 'approval.granted') {
    const granter = { id: request.actor.id, roles: request.data.roles };
    if (!requirement || requirement.terms.quorum > 1 || !mayApprove(granter, requirement.terms, run.start.initiator))
      return false;
    if (now >= Date.parse(request.time) + requirement.expiresInMs) return false;
    if (data.scope === 'run') return requirement.scope === 'run';
    return request.data.args === argsDigest && (operationId ?? facts.operationId) === facts.operationId;
  }
  if (requirement && !sameTerms(request.data.terms, requirement.terms)) return false;
  const isShown = request.data.operationId === facts.operationId && request.content.input.digest === proposal.basis;
  if (data.scope === 'run') return isShown || (requirement?.scope === 'run' && request.data.rule === proposal.rule);
  return isShown && (proposal.reserve.nanoUsd ?? 0) <= (request.data.nanoUsd ?? Number.POSITIVE_INFINITY);
}
