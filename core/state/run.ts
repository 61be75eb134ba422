import type { EndStatus, Position } from '../protocol.js';
import type {
  Actor,
  Budget,
  ContentRef,
  DataOf,
  DenialReason,
  EventOf,
  OperationFacts,
  TokenUsage,
} from '../schemas/events.js';

export interface Call {
  prepared: DataOf<'call.prepared'>;
  startedAt: number;
  finished?: DataOf<'call.finished'>;
  late?: DataOf<'call.late'>;
  error?: ContentRef;
}

export const operationStatuses = [
  'waiting',
  'calling',
  'retrying',
  'unknown',
  'succeeded',
  'failed',
  'denied',
  'abandoned',
] as const;

export interface Operation extends OperationFacts {
  status: (typeof operationStatuses)[number];
  calls: Call[];
  input: ContentRef;
  /** A model's instructions, tools and settings. */
  setup?: ContentRef;
  result?: ContentRef;
  /** Why it failed, or what is wrong with its result. */
  error?: ContentRef;
  denial?: DenialReason;
  approval?: Approval;
  retryAt?: number;
  reconcile?: { tries: number; finding?: DataOf<'reconcile.finished'>['finding']; evidence?: ContentRef };
  settlement?: { actor: Actor; reason?: ContentRef };
}

export const approvalStatuses = ['pending', 'approved', 'denied', 'expired', 'cancelled'] as const;

export interface Approval {
  request: EventOf<'approval.requested'>;
  status: (typeof approvalStatuses)[number];
  expiresAt: number;
  decision?: EventOf<'approval.approved' | 'approval.denied'>;
}

/** All that a run's events add up to. The gate decides from this, and every view shows it. */
export interface RunState {
  id: string;
  start: EventOf<'run.started'>;
  /** The hash of each event, by `seq - 1`. */
  hashes: string[];
  updatedAt: number;
  operations: Map<string, Operation>;
  unresolved: Set<Operation>;
  approvals: Map<string, Approval>;
  messages: { id: string; text: ContentRef }[];
  /** When the wait for a message runs out, while there is one. */
  idleAt?: number;
  closed: boolean;
  budget: Budget;
  usage: TokenUsage & { steps: number; calls: number; errors: number; timeMs: number };
  pause?: EventOf<'budget.reached' | 'journal.diverged'>;
  output?: ContentRef;
  end?: { status: EndStatus; event: EventOf<'run.completed' | 'run.failed' | 'run.revoked'> };
  /** Operations whose late result contradicts their settlement. */
  contradicted: Set<string>;
  refusedSignals: Set<string>;
  archived: Set<string>;
}

export const waitReasons = ['approval', 'settlement', 'budget', 'breaker', 'message'] as const;
export const runStatuses = ['running', 'waiting', 'completed', 'failed', 'revoked'] as const;
export type WaitReason = (typeof waitReasons)[number];
export type RunStatus = (typeof runStatuses)[number];

export function waitingFor(run: RunState): WaitReason[] {
  if (run.end) return [];
  const open = [...run.unresolved];
  const waits: Record<WaitReason, boolean> = {
    approval: open.some((operation) => operation.approval?.status === 'pending'),
    settlement: open.some((operation) => operation.status === 'unknown' && !isReconciling(operation)),
    budget: run.pause?.type === 'budget.reached',
    breaker: run.pause?.type === 'journal.diverged',
    message: run.idleAt !== undefined,
  };
  return waitReasons.filter((reason) => waits[reason]);
}

export function statusOf(run: RunState): RunStatus {
  return run.end?.status ?? (waitingFor(run).length > 0 ? 'waiting' : 'running');
}

/** The time that counts against the budget: it stands still while the run only waits for a person. */
export function activeMs(run: RunState, now: number): number {
  const still = run.end || (openCalls(run).length === 0 && waitingFor(run).length > 0);
  return run.usage.timeMs + (still ? 0 : Math.max(0, now - run.updatedAt));
}

export function openCalls(run: RunState): Call[] {
  return [...run.unresolved].flatMap((operation) => operation.calls.filter((call) => !call.finished));
}

export function isReconciling(operation: Operation): boolean {
  return operation.reconcile !== undefined && operation.reconcile.finding === undefined;
}

export function isResolved(operation: Operation): boolean {
  return !['waiting', 'calling', 'retrying', 'unknown'].includes(operation.status);
}

/** Whether a call of this write, other than `except`, may have been executed. */
export function inDoubt(operation: Operation, except?: Call): boolean {
  return (
    operation.effect !== 'read' &&
    operation.calls.some((call) => call !== except && (call.late ?? call.finished)?.ending === 'perhaps-executed')
  );
}

export function headOf(run: RunState): Position {
  return { seq: run.hashes.length, hash: run.hashes.at(-1) as string };
}

export function holds(run: RunState, position: Position): boolean {
  return run.hashes[position.seq - 1] === position.hash;
}
