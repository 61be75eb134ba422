import type { EndStatus } from '../protocol.js';
import type { EventOf, JournalEvent } from '../schemas/events.js';
import { addTo, spentBy } from './charges.js';
import { applyToApproval } from './fold-approval.js';
import { applyToEvidence } from './fold-evidence.js';
import { applyToGateway } from './fold-gateway.js';
import { abandon, applyToOperation } from './fold-operation.js';
import { activeMs, type RunState } from './run.js';
import { applyToStreaks } from './streaks.js';
import { NO_TOKENS } from './tokens.js';

/** The state of a run that has only its first event. */
export function begin(start: EventOf<'run.started'>, hash: string): RunState {
  return {
    id: start.runId,
    start,
    hashes: [hash],
    updatedAt: Date.parse(start.time),
    operations: new Map(),
    unresolved: new Set(),
    approvals: new Map(),
    children: new Map(),
    requests: new Map(),
    asks: new Map(),
    listed: new Map(),
    evidence: {
      records: new Map(),
      artifacts: new Map(),
      documents: new Map(),
      decisions: [],
      task: start.data.tasks?.[0]?.name,
    },
    pauses: new Map(),
    streaks: new Map(),
    echoes: new Set(),
    messages: [],
    answers: 0,
    closed: false,
    budget: start.data.budget,
    usage: {
      steps: 0,
      tokens: 0,
      nanoUsd: 0,
      unpriced: 0,
      calls: 0,
      errors: 0,
      timeMs: 0,
      ...NO_TOKENS,
    },
    contradicted: new Set(),
    refusedSignals: new Set(),
    archived: new Set(),
    kept: false,
    erased: new Map(),
    marked: [],
  };
}

/** Adds the next event to a run's state, in place. */
export function apply(run: RunState, event: JournalEvent, hash: string): void {
  const time = Date.parse(event.time);
  run.usage.timeMs = activeMs(run, time);
  run.updatedAt = time;
  run.hashes.push(hash);
  applyToApproval(run, event);
  applyToOperation(run, event);
  applyToGateway(run, event);
  applyToEvidence(run, event);
  applyToStreaks(run, event);
  applyToRun(run, event);
  addTo(run.usage, spentBy(run, event));
}

function applyToRun(run: RunState, event: JournalEvent): void {
  switch (event.type) {
    case 'signal.refused':
      run.refusedSignals.add(event.data.key);
      break;
    case 'message.awaited':
    case 'message.answered':
      if (event.type === 'message.awaited') run.idleAt = Date.parse(event.data.expiresAt);
      run.output = event.content.output;
      run.answers++;
      break;
    case 'message.received':
      run.messages.push({ id: event.data.messageId, text: event.content.text });
      run.idleAt = undefined;
      break;
    case 'conversation.closed':
      run.closed = true;
      run.idleAt = undefined;
      break;
    case 'budget.reached':
    case 'breaker.tripped':
    case 'journal.diverged':
    case 'gaps.blocked':
    case 'run.restored':
      run.pause = event;
      break;
    case 'run.resumed':
      if (run.pause) run.pauses.set(event.seq, Date.parse(run.pause.time));
      run.pause = undefined;
      run.budget = event.data.budget;
      break;
    case 'run.completed':
      run.output = event.content.output;
      end(run, 'completed', event);
      break;
    case 'run.failed':
      end(run, 'failed', event);
      break;
    case 'run.revoked':
      end(run, 'revoked', event);
      break;
    case 'run.kept':
    case 'run.released':
      run.kept = event.type === 'run.kept';
      break;
    case 'content.erased':
      for (const retention of event.data.classes) run.erased.set(retention, event.time);
      break;
    case 'values.marked':
      run.marked.push(event.content.values);
      break;
    case 'history.archived':
      run.archived.add(event.data.execution);
      break;
  }
}

function end(run: RunState, status: EndStatus, event: NonNullable<RunState['end']>['event']): void {
  run.end = { status, event };
  for (const approval of run.approvals.values()) {
    if (approval.status === 'pending') approval.status = 'cancelled';
  }
  for (const operation of run.unresolved) abandon(run, operation);
}
