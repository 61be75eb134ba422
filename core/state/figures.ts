import type { JournalEvent } from '../schemas/events.js';
import type { Figure } from '../schemas/overview.js';
import { type Approval, callOf, type Operation, type RunState } from './run.js';

export interface Counted {
  /** Empty where it does not apply. */
  of: Record<'agent' | 'tool' | 'model' | 'account' | 'day', string>;
  /** `usd` is in billionths here, so that every sum is of integers. */
  figures: Partial<Record<Figure, number>>;
}

/** The request whose wait this event ends. */
export function approvalEndedBy(run: RunState, event: JournalEvent): Approval | undefined {
  if (event.type !== 'approval.approved' && event.type !== 'approval.denied' && event.type !== 'approval.expired')
    return undefined;
  const approval = run.approvals.get(event.data.approvalId);
  if (approval?.request.type !== 'approval.requested') return undefined;
  if (event.type === 'approval.approved')
    return approval.status !== 'pending' && approval.votes[approval.request.data.terms.quorum - 1]?.seq === event.seq
      ? approval
      : undefined;
  return approval;
}

/** What an event adds to the overview. `run` may be of any later time. A played call was never made, and adds nothing. */
export function countedBy(run: RunState, event: JournalEvent): Counted | undefined {
  const count = (
    operation: Pick<Operation, 'kind' | 'name'> | undefined,
    account: string | null | undefined,
    figures: Counted['figures'],
  ): Counted => ({
    of: {
      agent: run.start.data.agent,
      tool: operation?.kind === 'tool' ? operation.name : '',
      model: operation?.kind === 'model' ? operation.name : '',
      account: account ?? '',
      day: event.time.slice(0, 10),
    },
    figures,
  });
  const since = (time: number): number => Math.max(0, Date.parse(event.time) - time);
  if (event.type === 'call.finished') {
    const { prepared } = callOf(run, event.data) ?? {};
    const { outcome, cost, durationMs } = event.data;
    if (!prepared || prepared.played) return undefined;
    return count(prepared, prepared.externalPrincipal, {
      ...{
        calls: 1,
        failures: Number(outcome === 'failed'),
        unknown: Number(outcome === 'unknown'),
        retries: Number(prepared.attempt > 1),
      },
      ...{ tokens: cost.tokens, usd: cost.nanoUsd ?? 0, unpriced: Number(cost.nanoUsd === null), callMs: durationMs },
    });
  }
  if (event.type === 'operation.settled') {
    const operation = run.operations.get(event.data.operationId);
    const last = operation?.calls.at(-1);
    return (
      last &&
      count(operation, last.prepared.externalPrincipal, {
        waitingMs: since(last.startedAt + (last.finished?.durationMs ?? 0)),
      })
    );
  }
  if (event.type === 'run.resumed')
    return run.pauses.has(event.seq)
      ? count(undefined, null, { waitingMs: since(run.pauses.get(event.seq) as number) })
      : undefined;
  const { request } = approvalEndedBy(run, event) ?? {};
  return (
    request &&
    count({ kind: 'tool', name: request.data.name }, request.data.externalPrincipal, {
      waitingMs: since(Date.parse(request.time)),
    })
  );
}
