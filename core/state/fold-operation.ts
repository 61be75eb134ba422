import type { EventOf, JournalEvent, OperationFacts } from '../schemas/events.js';
import type { ContentRef } from '../schemas/fields.js';
import { type Call, type Child, inDoubt, isResolved, type Operation, type RunState } from './run.js';
import { addTokens } from './tokens.js';

/** The part of the fold that concerns operations and their calls. */
export function applyToOperation(run: RunState, event: JournalEvent): void {
  switch (event.type) {
    case 'approval.requested':
    case 'approval.joined': {
      const operation = open(run, event);
      operation.approval = run.approvals.get(event.data.approvalId);
      if (event.type === 'approval.requested') operation.edit = event.content.edit ?? operation.edit;
      break;
    }
    case 'call.queued':
      open(run, event).queued = { cause: event.data.cause, queue: event.data.queue, since: run.updatedAt };
      break;
    case 'operation.reused':
      move(run, open(run, event), 'succeeded', { reused: event.data.from, result: event.content.result });
      break;
    case 'child.started': {
      const { childId: runId, operationId } = event.data;
      const child = { runId, operationId, waitingFor: [], needsPerson: false, ended: false };
      open(run, event).child = child;
      run.children.set(runId, child);
      break;
    }
    case 'child.waiting': {
      const { childId, ...waits } = event.data;
      const child = run.children.get(childId) as Child;
      const known = new Set(child.gaps);
      if (waits.gaps?.some((gap) => !known.has(gap))) child.gapsSince = event.seq;
      Object.assign(child, waits);
      break;
    }
    case 'child.finished': {
      const { childId, status } = event.data;
      (run.children.get(childId) as Child).status = status;
      move(run, operationOf(run, event), status === 'completed' ? 'succeeded' : 'failed', event.content);
      break;
    }
    case 'call.prepared':
      prepare(run, open(run, event), event);
      break;
    case 'call.denied':
      deny(run, open(run, event), event);
      break;
    case 'call.finished':
    case 'call.late':
      finish(run, operationOf(run, event), event);
      break;
    case 'reconcile.started': {
      const operation = operationOf(run, event);
      operation.reconcile = { tries: (operation.reconcile?.tries ?? 0) + 1 };
      break;
    }
    case 'reconcile.finished':
      reconcile(run, operationOf(run, event), event);
      break;
    case 'operation.settled': {
      const operation = operationOf(run, event);
      const { result, reason } = event.content;
      operation.settlement = { actor: event.actor, time: event.time, reason };
      move(run, operation, event.data.outcome, { result, error: undefined });
      break;
    }
  }
}

/** The run has ended, so an operation that would need another call gets none. Doubt outlives the run. */
export function abandon(run: RunState, operation: Operation): void {
  if (operation.status === 'waiting' || operation.status === 'retrying') {
    move(run, operation, inDoubt(operation) ? 'unknown' : 'abandoned');
  }
}

function open(run: RunState, event: { seq: number; data: OperationFacts; content: { input: ContentRef } }): Operation {
  const { operationId, step, kind, name, effect, follows, ask, played } = event.data;
  const { input } = event.content;
  let operation = run.operations.get(operationId);
  if (!operation) {
    operation = {
      operationId,
      step,
      kind,
      name,
      effect,
      follows,
      ask,
      played,
      seq: event.seq,
      openedAt: run.updatedAt,
      task: run.evidence.task,
      status: 'waiting',
      calls: [],
      input,
    };
    run.operations.set(operationId, operation);
    run.unresolved.add(operation);
  }
  operation.queued = undefined;
  // A deploy can change a tool before its first call. After that call, what was sent stands.
  if (operation.calls.length === 0) Object.assign(operation, { effect, input });
  return operation;
}

function operationOf(run: RunState, event: { data: { operationId: string } }): Operation {
  return run.operations.get(event.data.operationId) as Operation;
}

function move(run: RunState, operation: Operation, status: Operation['status'], change?: Partial<Operation>): void {
  Object.assign(operation, change, { status });
  if (isResolved(operation)) operation.closedAt ??= run.updatedAt;
  // A late result can resolve an operation whose retry is still out. That call has yet to be closed.
  if (isResolved(operation) && operation.calls.every((call) => call.finished)) run.unresolved.delete(operation);
}

function prepare(run: RunState, operation: Operation, event: EventOf<'call.prepared'>): void {
  const { approvalId } = event.data;
  operation.calls.push({ prepared: event.data, seq: event.seq, startedAt: run.updatedAt });
  if (event.content.given) operation.given = event.content.given;
  run.usage.calls++;
  move(run, operation, 'calling', {
    setup: event.content.setup,
    approval: approvalId === null ? undefined : run.approvals.get(approvalId),
  });
}

function deny(run: RunState, operation: Operation, event: EventOf<'call.denied'>): void {
  const { reason } = event.data;
  move(run, operation, inDoubt(operation) ? 'unknown' : 'denied', { denial: reason, error: event.content.error });
}

function finish(run: RunState, operation: Operation, event: EventOf<'call.finished' | 'call.late'>): void {
  const { data, content } = event;
  const call = operation.calls.find(({ prepared }) => prepared.callId === data.callId) as Call;
  if (event.type === 'call.late') call.late = event.data;
  else Object.assign(call, { finished: data, error: content.error });
  if (call.late?.contradicts) run.contradicted.add(operation.operationId);
  addTokens(run.usage, data.usage);

  const status = { continue: 'succeeded', report: 'failed', retry: 'retrying', settle: 'unknown' } as const;
  if (data.reaction === 'none') move(run, operation, operation.status);
  else {
    const retryAt = run.updatedAt + (data.retryInMs ?? 0);
    move(run, operation, status[data.reaction], { result: content.result, error: content.error, retryAt });
  }
  // A late result can leave a request for the retry with nothing to allow.
  const { approval } = operation;
  if (isResolved(operation) && approval?.status === 'pending' && approval.request.data.scope === 'call')
    approval.status = 'cancelled';
}

function reconcile(run: RunState, operation: Operation, event: EventOf<'reconcile.finished'>): void {
  const { finding } = event.data;
  Object.assign(operation.reconcile as object, { finding, evidence: event.content.evidence });
  if (finding !== 'found' || operation.status !== 'unknown') return;
  operation.settlement = { actor: event.actor, time: event.time };
  move(run, operation, 'succeeded', { result: event.content.result, error: undefined });
}
