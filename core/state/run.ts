import { type EndStatus, type Position, waitReasons } from '../protocol.js';
import type { DataOf, EventOf, OperationFacts } from '../schemas/events.js';
import type { RecordEvent } from '../schemas/evidence-events.js';
import type {
  Actor,
  Amounts,
  Budget,
  ContentRef,
  DenialReason,
  OperationRef,
  QueueCause,
  TokenUsage,
  WaitReason,
} from '../schemas/fields.js';

export interface Call {
  prepared: DataOf<'call.prepared'>;
  seq: number;
  startedAt: number;
  finished?: DataOf<'call.finished'>;
  late?: DataOf<'call.late'>;
  error?: ContentRef;
  requests?: Request[];
}

/** One request of `ctx.fetch`. */
export interface Request {
  prepared: DataOf<'request.prepared'>;
  startedAt: number;
  finished?: DataOf<'request.finished'>;
}

/** What a launched process has asked for with one and the same request. */
export interface Asks {
  /** The highest occurrence. */
  last: number;
  /** Those whose end the process has not heard. */
  open: Set<Operation>;
  /** By the process's own idempotency key. */
  byKey: Map<string, Operation>;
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
  /** Of its first event. */
  seq: number;
  openedAt: number;
  closedAt?: number;
  /** The task that the run was at. */
  task?: string;
  records?: RecordEvent[];
  undone?: EventOf<'operation.undone'>;
  status: (typeof operationStatuses)[number];
  calls: Call[];
  input: ContentRef;
  /** The arguments that an approver put in the place of the model's. */
  edit?: ContentRef;
  /** What the schema made `input` from, if that differs and the call can be undone. */
  given?: ContentRef;
  /** A model's instructions, tools and settings. */
  setup?: ContentRef;
  result?: ContentRef;
  /** Why it failed, or what is wrong with its result. */
  error?: ContentRef;
  denial?: DenialReason;
  approval?: Approval;
  retryAt?: number;
  queued?: { cause: QueueCause; queue: string; since: number };
  reconcile?: { tries: number; finding?: DataOf<'reconcile.finished'>['finding']; evidence?: ContentRef };
  settlement?: { actor: Actor; time: string; reason?: ContentRef };
  /** The earlier write whose result this one was given. */
  reused?: OperationRef;
  child?: Child;
}

/** A sub-agent's run, as its parent's journal knows it. */
export interface Child {
  runId: string;
  operationId: string;
  waitingFor: WaitReason[];
  needsPerson: boolean;
  ended: boolean;
  /** Set once the parent has taken its result. */
  status?: EndStatus;
  /** Those that it has left open, and the number of the event that last added one. */
  gaps?: string[];
  gapsSince?: number;
}

export const approvalStatuses = [
  'pending',
  'approved',
  'denied',
  'expired',
  'withdrawn',
  'replaced',
  'cancelled',
] as const;

export interface Approval {
  request: EventOf<'approval.requested' | 'approval.granted'>;
  status: (typeof approvalStatuses)[number];
  expiresAt: number;
  votes: EventOf<'approval.approved'>[];
  /** The event that gave it its status. */
  decision?: EventOf<'approval.approved' | 'approval.denied' | 'approval.withdrawn'>;
  /** The one operation that an approval of scope `call` covers. A grant has none until it is used. */
  operationId?: string;
}

/** Operations that ended alike, with no progress between them. */
export interface Streak {
  cause: DataOf<'breaker.tripped'>['cause'];
  name: string;
  operations: Operation[];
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
  children: Map<string, Child>;
  requests: Map<string, Request>;
  /** By the request's digest. */
  asks: Map<string, Asks>;
  lastAskStep?: number;
  /** By MCP server: digests of the tools that it had when the run first asked. */
  listed: Map<string, Set<string>>;
  evidence: {
    /** By id. A retrieval is also here under each of its documents. */
    records: Map<string, RecordEvent>;
    /** The latest of each name. The documents are in the order in which they were last read. */
    artifacts: Map<string, EventOf<'artifact.recorded'>>;
    documents: Map<string, { id: string; seq: number }>;
    decisions: EventOf<'task.signed' | 'exception.granted'>[];
    task: string | undefined;
  };
  exit?: DataOf<'process.exited'>;
  messages: { id: string; text: ContentRef }[];
  /** How many answers of a conversation are on record. */
  answers: number;
  /** When the wait for a message runs out, while there is one. */
  idleAt?: number;
  closed: boolean;
  budget: Budget;
  /** The run's own, without its children's. `unpriced` counts the calls that `nanoUsd` leaves out. */
  usage: Amounts & TokenUsage & { calls: number; unpriced: number };
  pause?: EventOf<'budget.reached' | 'breaker.tripped' | 'journal.diverged' | 'gaps.blocked' | 'run.restored'>;
  /** When each pause began, by the number of the event that ended it. */
  pauses: Map<number, number>;
  /** By echo. */
  streaks: Map<string, Streak>;
  echoes: Set<string>;
  output?: ContentRef;
  end?: { status: EndStatus; event: EventOf<'run.completed' | 'run.failed' | 'run.revoked'> };
  /** Operations whose late result contradicts their settlement. */
  contradicted: Set<string>;
  refusedSignals: Set<string>;
  archived: Set<string>;
  kept: boolean;
  /** When each class of its content was erased. */
  erased: Map<DataOf<'content.erased'>['classes'][number], string>;
  marked: ContentRef[];
}

export const runStatuses = ['running', 'waiting', 'completed', 'failed', 'revoked'] as const;
export type RunStatus = (typeof runStatuses)[number];

/** What the run, or any of its descendants, waits for. All but a credential's breaker need a person. */
export function waitsOf(run: RunState): { waitingFor: WaitReason[]; needsPerson: boolean } {
  if (run.end) return { waitingFor: [], needsPerson: false };
  const reasons = new Set<WaitReason>();
  let needsPerson = false;
  const add = (reason: WaitReason, person = true): void => {
    reasons.add(reason);
    needsPerson ||= person;
  };
  if (run.pause) add(run.pause.type === 'budget.reached' ? 'budget' : 'breaker');
  if (run.idleAt !== undefined) add('message');
  for (const operation of run.unresolved) {
    const { approval, status, queued, child } = operation;
    if (approval?.status === 'pending') add('approval');
    if ((status === 'unknown' && !isReconciling(operation)) || queued?.cause === 'write_unknown') add('settlement');
    if (queued?.cause === 'breaker') add('breaker', false);
    for (const reason of child?.waitingFor ?? []) add(reason, child?.needsPerson);
  }
  return { waitingFor: waitReasons.filter((reason) => reasons.has(reason)), needsPerson };
}

export function statusOf(run: RunState): RunStatus {
  return run.end?.status ?? (waitsOf(run).waitingFor.length > 0 ? 'waiting' : 'running');
}

/** The time that counts against the budget: it stands still while the run only waits for a person. */
export function activeMs(run: RunState, now: number): number {
  const isBusy = ({ status, child }: Operation): boolean =>
    status === 'calling' || (child !== undefined && !child.ended && !child.needsPerson);
  const still = run.end || (![...run.unresolved].some(isBusy) && waitsOf(run).needsPerson);
  return run.usage.timeMs + (still ? 0 : Math.max(0, now - run.updatedAt));
}

export function openCalls(run: RunState): Call[] {
  return [...run.unresolved].flatMap((operation) => operation.calls.filter((call) => !call.finished));
}

export function callOf(
  run: RunState,
  { operationId, callId }: { operationId: string; callId: string },
): Call | undefined {
  return run.operations.get(operationId)?.calls.findLast(({ prepared }) => prepared.callId === callId);
}

export function rootOf(run: RunState): string {
  return run.start.data.ancestors.at(-1) ?? run.id;
}

export function isReconciling(operation: Operation): boolean {
  return operation.reconcile !== undefined && operation.reconcile.finding === undefined;
}

export function isResolved({ status }: Pick<Operation, 'status'>): boolean {
  return !['waiting', 'calling', 'retrying', 'unknown'].includes(status);
}

/** Its status, unless a late result has disproved that. The run itself went on by the settlement. */
export function provenStatus({ status, calls }: Operation): Operation['status'] {
  return calls.find(({ late }) => late?.contradicts)?.late?.outcome ?? status;
}

/** Whether a call of this write, other than `except`, may have been executed. */
export function inDoubt(operation: Operation, except?: Call): boolean {
  return (
    operation.effect !== 'read' &&
    operation.calls.some((call) => call !== except && (call.late ?? call.finished)?.ending === 'perhaps-executed')
  );
}

/** It is out, has succeeded, or is in doubt. */
export function mayHaveActed({ finished, late }: Call): boolean {
  return !['not-executed', 'rejected'].includes((late ?? finished)?.ending ?? '');
}

/** It was not made, since its target was no longer as the approver saw it. */
export function metChangedTarget({ finished }: Call): boolean {
  return finished?.error?.category === 'target_changed';
}

export function headOf(run: RunState): Position {
  return { seq: run.hashes.length, hash: run.hashes.at(-1) as string };
}

export function holds(run: RunState, position: Position): boolean {
  return run.hashes[position.seq - 1] === position.hash;
}

/** A run of a tree, and then its descendants. */
export function branchOf(tree: RunState[], runId: string): RunState[] {
  return [
    ...tree.filter(({ id }) => id === runId),
    ...tree.filter(({ start }) => start.data.ancestors.includes(runId)),
  ];
}
