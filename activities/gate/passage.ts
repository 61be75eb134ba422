import { recorded } from '../../core/decisions/admission.js';
import type { SharedLimits } from '../../core/definitions/limits.js';
import type { Attempt, Done, Verdict } from '../../core/protocol.js';
import type { OperationFacts } from '../../core/schemas/events.js';
import type { Actor, ContentRef, OperationRef } from '../../core/schemas/fields.js';
import { isReconciling, type Operation, type RunState } from '../../core/state/run.js';
import type { Retention } from '../../trail/content.js';
import type { RunWriter } from '../../trail/journal/run-writer.js';
import type { Action, Preview, Storable } from './action.js';
import type { End, Identity } from './identity.js';

/** One attempt on its way through the gate. */
export interface Passage extends Attempt, Identity {
  callId: string;
  leaseId: string;
  action: Action;
  limits: SharedLimits;
  /** The digest of the recorded arguments that `action` was prepared from, if there were any. */
  basis: string | undefined;

  // What an admission found that it must know or hold, and could not get inside its transaction.
  earlier?: { ref: OperationRef; status: Operation['status']; result: string | undefined };
  preview?: Partial<Preview>;
  credentialIsFailing?: boolean;
}

/** A verdict for the workflow, or what the gate must do before it has one. */
export type Next =
  | Verdict<Done>
  | { kind: 'send' }
  | { kind: 'reconcile' }
  | { kind: 'busy' }
  | { kind: 'again' }
  | { kind: 'inquire'; inquire(): Promise<Partial<Passage>> };

export type AfterCall = Exclude<Next, { kind: 'send' | 'inquire' }>;

/** A hook that kills its worker must not be tried for ever. */
const RECONCILE_TRIES = 3;

/** What follows from the operation's record alone. Nothing, if it is ready for another call. */
export function fromRecord(run: RunWriter, passage: Passage): AfterCall | undefined {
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

/** How the operation ended, as a keyed digest, if the run's breakers watch it. */
export function echoOf({ action, echo }: Passage, end: End): string | undefined {
  return action.watched ? echo(action.facts.name, end) : undefined;
}

/** An undo's calls are those of the person who asked for it. */
export function agentOf(run: RunState): Actor {
  return run.start.data.undoes ? run.start.actor : { kind: 'agent', id: run.start.data.agent };
}

export function retentionOf({ effect, kind }: Pick<Operation, 'effect' | 'kind'>): Retention {
  return effect === 'read' && kind !== 'agent' ? 'transcript' : 'evidence';
}

export function stored(run: RunWriter, content: Storable, retention: Retention): ContentRef {
  return typeof content === 'string' ? run.storeJson(content, retention) : content;
}

export function inputOf(
  run: RunWriter,
  { action }: Passage,
  retention = retentionOf(action.facts),
): { input: ContentRef } {
  return { input: stored(run, action.input, retention) };
}
