import { recorded } from '../../core/decisions/admission.js';
import type { Attempt, Done, Verdict } from '../../core/protocol.js';
import type { Actor, OperationFacts } from '../../core/schemas/events.js';
import { isReconciling, type Operation, type RunState } from '../../core/state/run.js';
import type { Retention } from '../../trail/content.js';
import type { RunWriter } from '../../trail/journal/run-writer.js';
import type { Action } from './action.js';

/** One attempt on its way through the gate. */
export interface Passage extends Attempt {
  operationId: string;
  idempotencyKey: string;
  callId: string;
  leaseId: string;
  action: Action;
  /** The digest of the recorded arguments that `action` was prepared from, if there were any. */
  basis: string | undefined;
}

/** A verdict for the workflow, or what the gate must do before it has one. */
export type Next = Verdict<Done> | { kind: 'send' } | { kind: 'reconcile' } | { kind: 'busy' } | { kind: 'again' };

/** A hook that kills its worker must not be tried for ever. */
const RECONCILE_TRIES = 3;

/** What follows from the operation's record alone. Nothing, if it is ready for another call. */
export function fromRecord(run: RunWriter, passage: Passage): Exclude<Next, { kind: 'send' }> | undefined {
  const { operationId, attempt, action } = passage;
  const operation = run.state.operations.get(operationId);
  if (operation?.status === 'calling') return { kind: 'busy' };
  if (operation?.status === 'unknown' && !run.state.end) {
    const tries = operation.reconcile?.tries ?? 0;
    if (action.reconcile && (tries === 0 || isReconciling(operation)) && tries < RECONCILE_TRIES) {
      run.append('reconcile.started', { operationId }, {});
      return { kind: 'reconcile' };
    }
    if (isReconciling(operation)) run.append('reconcile.finished', { operationId, finding: 'failed' }, {});
  }
  const progress = recorded(run.state, operation, attempt, run.now);
  return progress && { ...progress, at: run.head };
}

export function factsOf({ operationId, step, action }: Passage): OperationFacts {
  return { operationId, step, ...action.facts };
}

export function agentOf(run: RunState): Actor {
  return { kind: 'agent', id: run.start.data.agent };
}

export function retentionOf({ effect }: Pick<Operation, 'effect'>): Retention {
  return effect === 'read' ? 'transcript' : 'evidence';
}
