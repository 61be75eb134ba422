import { z } from 'zod';
import { approvalStatuses, operationStatuses, runStatuses } from '../state/run.js';
import type { JournalEvent } from './events.js';
import {
  actor,
  contentRef,
  denialReason,
  effect,
  ending,
  errorCategory,
  operationKind,
  operationRef,
  played,
  processFacts,
  queueCause,
  terms,
  tokenUsage,
  waitReason,
} from './fields.js';

const text = z.string();
const time = z.iso.datetime();
const next = text.nullable();

/** An actor, with the name that the journal leaves out. */
export const namedActor = actor.extend({ name: text, viaName: text.optional() });

const limits = z.object({ steps: z.int(), tokens: z.int(), usd: z.number(), timeMs: z.int(), errors: z.int() });
/** `usd` leaves out the calls that are `unpriced`. */
export const spending = limits.extend({ unpriced: z.int() });

/** As its launcher reported it. An unconfined process can read every secret, and approve its own calls. */
export const processView = processFacts.extend({
  executable: text,
  cwd: text,
  host: text,
  signer: text.nullable(),
  startedAt: time,
});

export const runSummary = z.object({
  id: text,
  agent: text,
  tenant: text,
  status: z.enum(runStatuses),
  waitingFor: z.array(waitReason),
  /** False while it runs, and while it only waits for an account to recover. */
  needsPerson: z.boolean(),
  parentId: text.nullable(),
  /** Set for a fork or an evaluation. */
  playback: z.object({ of: text.optional(), at: text.optional(), live: text.optional() }).nullable(),
  initiator: namedActor,
  work: text.nullable(),
  labels: z.record(text, text),
  purpose: text.nullable(),
  startedAt: time,
  endedAt: time.nullable(),
  budget: limits.partial(),
  /** The run's own. */
  usage: spending.extend({ ...tokenUsage.shape, calls: z.int() }),
  /** Writes whose outcome is unknown. They stay open to settlement after the run has ended. */
  unsettled: z.array(text),
  /** Writes whose late result contradicts their settlement. */
  contradicted: z.array(text),
  /** The number of events so far. */
  seq: z.int(),
});

/** `expiresAt` is null while the run is open or kept, and if that class never expires. */
const lifetime = z.object({ expiresAt: time.nullable(), erasedAt: time.nullable() });
export const retentionView = z.object({ kept: z.boolean(), transcript: lifetime, evidence: lifetime });

export const runView = runSummary.extend({
  /** The agent's own answer: the last one, in a conversation. */
  output: z.unknown(),
  /** Why the run failed or was revoked. */
  error: text.nullable(),
  /** Why the run is paused, and what lets it go on. */
  pause: text.nullable(),
  /** The event that paused it. For a budget, `owner` is the run whose limit that is, or "tenant". */
  pausedBy: z.object({ type: text, seq: z.int(), owner: text.nullable() }).nullable(),
  /** Why a run that is `running` does not move, and the fix. */
  stall: text.nullable(),
  /** The run at the top of its tree. */
  rootId: text,
  /** What counts against its budget: its own usage and its descendants'. */
  spent: spending,
  process: processView.nullable(),
  retention: retentionView,
  /** The calls that were out when it was revoked. */
  inFlight: z.array(text),
});

export const approvalView = z.object({
  id: text,
  runId: text,
  agent: text,
  initiator: namedActor,
  work: text.nullable(),
  /** The launched process that asks. */
  process: processView.nullable(),
  /** The run at the top of its tree. */
  rootId: text,
  /** Null for a grant that has not been used. */
  operationId: text.nullable(),
  status: z.enum(approvalStatuses),
  tool: text,
  toolVersion: text,
  effect,
  externalPrincipal: text.nullable(),
  args: z.unknown(),
  summary: text,
  description: text,
  covers: text,
  preview: z.unknown(),
  wayBack: text.nullable(),
  /** Something in it is masked. Whoever may decide it can ask for that to be revealed. */
  masked: z.boolean(),
  /** While it is pending: the run's open gaps and its checks that failed or are stale, and the exceptions made so far. */
  missingEvidence: z.array(text),
  exceptions: z.array(text),
  /** What the whole tree had spent when it asked, and what this call costs. */
  spent: spending.nullable(),
  usd: z.number().nullable(),
  /** The same write, which has succeeded before. */
  earlier: operationRef.nullable(),
  ...terms.shape,
  approvedBy: z.array(namedActor),
  scope: z.enum(['call', 'run']),
  digest: text,
  /** Why an operation that was approved before is asked about again. */
  askedAgain: text.nullable(),
  requestedAt: time,
  expiresAt: time,
  decision: z.object({ by: namedActor, at: time, reason: text.nullable() }).nullable(),
});

const callView = z.object({
  id: text,
  attempt: z.int(),
  startedAt: time,
  retriesCallId: text.nullable(),
  retryReason: errorCategory.nullable(),
  outcome: z.enum(['succeeded', 'failed', 'unknown']).nullable(),
  ending: ending.nullable(),
  durationMs: z.int().nullable(),
  vendorRequestId: text.nullable(),
  error: z.object({ category: errorCategory, status: z.int().optional(), message: text }).nullable(),
  usage: tokenUsage.nullable(),
  /** Null until it has ended, and if it has no price. */
  usd: z.number().nullable(),
  late: z.object({ ending, contradicts: z.boolean() }).nullable(),
});

/** The start of some content as JSON, and where to get all of it. */
const excerpt = contentRef.extend({ excerpt: text });

export const operationView = z.object({
  id: text,
  runId: text,
  step: text,
  kind: operationKind,
  name: text,
  effect,
  follows: text.nullable(),
  status: z.enum(operationStatuses),
  idempotencyKey: text.nullable(),
  externalPrincipal: text.nullable(),
  input: excerpt,
  result: excerpt.nullable(),
  error: text.nullable(),
  denial: denialReason.nullable(),
  approval: z.object({ id: text, status: z.enum(approvalStatuses), by: namedActor.nullable() }).nullable(),
  reconcile: z.object({ finding: z.enum(['found', 'not_found', 'failed']), evidence: text.nullable() }).nullable(),
  settlement: z.object({ by: namedActor, reason: text.nullable() }).nullable(),
  /** Why it has to wait its turn. */
  queued: queueCause.nullable(),
  edited: z.boolean(),
  played: played.nullable(),
  reused: operationRef.nullable(),
  childId: text.nullable(),
  calls: z.array(callView),
});

export const revocation = z.object({ revoked: z.array(text), inFlight: z.array(text) });

export const runPage = z.object({ runs: z.array(runSummary), next });
export const approvalPage = z.object({ approvals: z.array(approvalView), next });
export const operationPage = z.object({ operations: z.array(operationView), next });

export type NamedActor = z.infer<typeof namedActor>;
export type ProcessView = z.infer<typeof processView>;
export type RunSummary = z.infer<typeof runSummary>;
export type RunView = z.infer<typeof runView>;
export type ApprovalView = z.infer<typeof approvalView>;
export type OperationView = z.infer<typeof operationView>;
export type RunPage = z.infer<typeof runPage>;
export type ApprovalPage = z.infer<typeof approvalPage>;
export type OperationPage = z.infer<typeof operationPage>;
export type EventView = JournalEvent & { hash: string };

export interface EventPage {
  events: EventView[];
  next: number | null;
}

export type Revocation = z.infer<typeof revocation>;
export type Spending = z.infer<typeof spending>;

/** A piece of a model's text, or word that the pieces of one call are void, since that call failed. */
export type TextView = { runId: string; operationId: string; callId: string } & (
  | { type: 'text'; text: string }
  | { type: 'reset' }
);

/** `id` is where to go on from. */
export type StreamItem = { id: string } & (EventView | TextView);
