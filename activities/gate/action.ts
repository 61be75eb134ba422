import type { Proposal } from '../../core/decisions/admission.js';
import type { Placement } from '../../core/decisions/classify.js';
import type { Finding, ToolContext } from '../../core/definitions/tool.js';
import type { DataOf, OperationFacts } from '../../core/schemas/events.js';
import type { ContentRef, Cost, Ids, Rate, Target, TokenUsage } from '../../core/schemas/fields.js';
import type { Operation } from '../../core/state/run.js';
import type { Marked } from '../../core/text/marks.js';
import type { RunWriter } from '../../trail/journal/run-writer.js';
import type { Transaction } from '../../trail/journal/transaction.js';
import type { Next, Passage } from './passage.js';

/** Content that is already stored, or JSON that is yet to be. */
export type Storable = ContentRef | string;

/** Appends something that a call recorded, in the commit of its result. */
export type Draft = (run: RunWriter, call: { operationId: string; callId: string }) => void;

/** What an approver is shown, and a digest of what that rests on. */
export interface Preview {
  value: unknown;
  seen: string;
}

/** How a call ended, as its channel saw it. Without a `cost`, one that may have been executed costs its reservation. */
export type CallResult = {
  usage?: TokenUsage;
  vendorRequestId?: string;
  cost?: Cost;
  rate?: Rate;
  drafts?: Draft[];
  unseen?: DataOf<'call.finished'>['unseen'];
  problem?: string;
} & (
  | { ending: 'succeeded'; json: string; flaw?: string }
  // `json` is the vendor's own answer, for a launched process.
  | (Placement & { message: string; json?: string })
);

/** What the gate gives a channel for one call. */
export type CallContext = Pick<
  ToolContext,
  'idempotencyKey' | 'signal' | 'operationId' | 'callId' | 'setVendorRequestId' | 'progress'
>;

/** Sends once and never throws. */
export type Send = (context: CallContext) => Promise<CallResult>;

/** A call, ready to leave. A channel describes it; only the gate sends it. */
export interface Action extends Omit<Proposal, 'facts' | 'basis'> {
  facts: Omit<OperationFacts, 'operationId' | 'step'>;
  input: Storable;
  /** What the schema made `input` from. An undo needs that to make the same values again. */
  given?: string;
  setup?: Storable;
  trimmed?: string;
  timeoutMs: number;
  /** Whose breaker and slots the call shares, if that is narrower than its external principal. */
  credentialKey?: string;
  /** Whether the run's breakers watch for it being repeated. */
  watched: boolean;
  target?: Target;
  /** A keyed digest of its mutation's target. */
  mutates?: string;
  /** The fingerprint that the undo of an earlier such write would have. */
  undoOf?(operationId: string): string;
  /** The chosen ids in the arguments, and in a result. */
  ids?: Ids;
  idsIn?(json: string): Ids | undefined;
  /** The sensitive values in the arguments, and in a result. */
  marked?: Marked[];
  markedIn?(json: string): Marked[];
  /** In place of the operation's own key. */
  idempotencyKey?: string;
  /** Absent if there is a `refusal`, and for a sub-agent. */
  send?: Send;
  reconcile?(context: CallContext): Promise<Finding>;
  preview?(operationId: string, signal: AbortSignal): Promise<Preview>;
  /** For a critical run: the content of its evidence that cannot be read. */
  lost?: ReadonlySet<string>;
  /** For a sub-agent: starts its run once that is admitted, and later takes over its result. */
  delegate?(transaction: Transaction, run: RunWriter, passage: Passage): Next | undefined;
}

/** What a workflow asks for. */
export interface Intent {
  /** The tool and its arguments. With the run and the step, this identifies the operation. */
  key: string;
  /** Validates the arguments and applies the operator's rules. `known` is the operation, if it is on record. */
  prepare(known: Operation | undefined, step: string): Promise<Action>;
}
