import type { Proposal } from '../../core/decisions/admission.js';
import type { Placement } from '../../core/decisions/classify.js';
import type { Finding, ToolContext } from '../../core/definitions/tool.js';
import type { ContentRef, OperationFacts, TokenUsage } from '../../core/schemas/events.js';
import type { Operation } from '../../core/state/run.js';

/** Content that is already stored, or JSON that is yet to be. */
export type Storable = ContentRef | string;

/** How a call ended, as its channel saw it. */
export type CallResult = { usage?: TokenUsage; vendorRequestId?: string } & (
  | { ending: 'succeeded'; json: string; flaw?: string }
  | (Placement & { message: string })
);

/** What the gate gives a channel for one call. */
export type CallContext = Pick<
  ToolContext,
  'idempotencyKey' | 'signal' | 'operationId' | 'callId' | 'setVendorRequestId'
>;

/** A call, ready to leave. A channel describes it; only the gate sends it. */
export interface Action extends Omit<Proposal, 'facts'> {
  facts: Omit<OperationFacts, 'operationId' | 'step'>;
  input: Storable;
  setup?: Storable;
  timeoutMs: number;
  /** Sends once and never throws. Absent if there is a `refusal`. */
  send?(context: CallContext): Promise<CallResult>;
  reconcile?(context: CallContext): Promise<Finding>;
}

/** What a workflow asks for. */
export interface Intent {
  /** The tool and its arguments. With the run and the step, this identifies the operation. */
  key: string;
  /** Validates the arguments and applies the operator's rules. `earlier` is the operation, if it is on record. */
  prepare(earlier: Operation | undefined): Promise<Action>;
}
