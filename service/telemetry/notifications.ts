import type { JournalEvent } from '../../core/schemas/events.js';
import type { Notification } from '../../core/schemas/overview.js';
import { inDoubt, isReconciling, type Operation, type RunState } from '../../core/state/run.js';

const REMINDER_MS = 3_600_000;

/** What people are told of an event. `run` may be further on. */
export function notificationsOf(run: RunState, event: JournalEvent): Notification[] {
  const one = (
    type: Notification['type'],
    data: Partial<Notification['data']>,
    timestamp = event.time,
  ): Notification => ({
    type,
    timestamp,
    data: { tenant: event.tenant, runId: run.id, agent: run.start.data.agent, ...data },
  });
  const toSettle = ({ operationId }: { operationId: string }): Notification =>
    one('run.needs_person', { reason: 'settlement', operationId });
  switch (event.type) {
    case 'approval.requested': {
      const { approvalId, expiresAt } = event.data;
      const left = Math.min(REMINDER_MS, (Date.parse(expiresAt) - Date.parse(event.time)) / 4);
      return [
        one('run.needs_person', { reason: 'approval', approvalId, expiresAt }),
        one('approval.expiring', { approvalId, expiresAt }, new Date(Date.parse(expiresAt) - left).toISOString()),
      ];
    }
    case 'call.finished':
      return event.data.reaction === 'settle' ? [toSettle(event.data)] : [];
    case 'call.denied':
      return inDoubt(run.operations.get(event.data.operationId) as Operation) ? [toSettle(event.data)] : [];
    case 'budget.reached':
      return [one('run.needs_person', { reason: 'budget' })];
    case 'breaker.tripped':
    case 'gaps.blocked':
    case 'journal.diverged':
    case 'run.restored':
      return [one('run.needs_person', { reason: 'breaker' })];
    default:
      if (event.seq !== run.end?.event.seq) return [];
      return [
        ...[...run.unresolved].filter(hasLostItsRetry).map(toSettle),
        ...(run.start.data.ancestors.length === 0 ? [one('run.ended', { status: run.end.status })] : []),
      ];
  }
}

function hasLostItsRetry({ status, denial, calls }: Operation): boolean {
  return status === 'unknown' && !denial && calls.at(-1)?.finished?.reaction === 'retry';
}

/** Whether it is worth sending now, may be later, or has been dealt with. */
export function standingOf(run: RunState, { type, data }: Notification): 'due' | 'early' | 'over' {
  if (type === 'approval.expiring')
    return run.approvals.get(data.approvalId ?? '')?.status === 'pending' ? 'due' : 'over';
  if (data.operationId === undefined) return 'due';
  const operation = run.operations.get(data.operationId);
  if (operation?.status !== 'unknown') return 'over';
  return isReconciling(operation) && !run.end ? 'early' : 'due';
}
