import type { EventOf, JournalEvent } from '../schemas/events.js';
import type { Approval, RunState } from './run.js';

/** The part of the fold that concerns approvals. */
export function applyToApproval(run: RunState, event: JournalEvent): void {
  const named = (approvalId: string): Approval => run.approvals.get(approvalId) as Approval;
  switch (event.type) {
    case 'approval.requested': {
      const { replaces, operationId } = event.data;
      if (replaces?.why === 'edited') named(replaces.approvalId).status = 'replaced';
      add(run, event, { status: 'pending', operationId });
      break;
    }
    case 'approval.granted':
      add(run, event, { status: 'approved' });
      break;
    case 'approval.approved': {
      const approval = named(event.data.approvalId);
      approval.votes = [...approval.votes, event];
      if (approval.votes.length >= quorumOf(approval)) Object.assign(approval, { status: 'approved', decision: event });
      break;
    }
    case 'approval.denied':
      Object.assign(named(event.data.approvalId), { status: 'denied', decision: event });
      break;
    case 'approval.withdrawn': {
      const approval = named(event.data.approvalId);
      if (approval.status === 'pending')
        approval.votes = approval.votes.filter(({ actor }) => actor.id !== event.actor.id);
      else Object.assign(approval, { status: 'withdrawn', decision: event });
      break;
    }
    case 'approval.expired':
      named(event.data.approvalId).status = 'expired';
      break;
    case 'call.prepared':
      if (event.data.approvalId) named(event.data.approvalId).operationId ??= event.data.operationId;
      break;
  }
}

function quorumOf({ request }: Approval): number {
  return request.type === 'approval.requested' ? request.data.terms.quorum : 1;
}

function add(
  run: RunState,
  request: EventOf<'approval.requested' | 'approval.granted'>,
  fields: Pick<Approval, 'status' | 'operationId'>,
): void {
  run.approvals.set(request.data.approvalId, {
    request,
    votes: [],
    expiresAt: Date.parse(request.data.expiresAt),
    ...fields,
  });
}
