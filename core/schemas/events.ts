import { z } from 'zod';

/** The format of stored events. A change that old readers would misread needs a new number. */
export const EVENT_VERSION = 1;

const text = z.string();
const count = z.int().nonnegative();
const time = z.iso.datetime();

/** Points to encrypted content. The digest is salted, and the salt is stored with the content. */
export const contentRef = z.strictObject({ digest: text, bytes: count });
const ref = contentRef;

export const actor = z.strictObject({
  kind: z.enum(['person', 'service', 'agent', 'runtime', 'unauthenticated']),
  id: text,
});

export const effect = z.enum(['read', 'reversible', 'irreversible']);
export const ending = z.enum(['succeeded', 'not-executed', 'rejected', 'perhaps-executed']);
export const budgetLimit = z.enum(['steps', 'time']);
export const budget = z.strictObject({ steps: count, timeMs: count });
export const tokenUsage = z.strictObject({
  inputTokens: count,
  outputTokens: count,
  cacheReadTokens: count,
  cacheWriteTokens: count,
  reasoningTokens: count,
});

export const errorCategory = z.enum([
  'aborted',
  'conflict',
  'connection',
  'content_filter',
  'context_overflow',
  'invalid_request',
  'lease_expired',
  'lost_worker',
  'not_found',
  'output_limit',
  'permission_denied',
  'rate_limit',
  'schema',
  'server_error',
  'timeout',
  'tool_error',
  'unexpected',
]);

export const denialReason = z.enum([
  'schema',
  'unknown_tool',
  'definition',
  'policy',
  'denied',
  'expired',
  'revoked',
  'ended',
  'unsafe_retry',
]);

const versions = z.strictObject({
  runtime: text,
  code: text,
  agent: text,
  skills: z.record(text, text),
  model: text.optional(),
  tool: text.optional(),
});

/** Any event that can be an operation's first describes it in full. */
const operation = {
  operationId: text,
  step: text,
  kind: z.enum(['model', 'tool']),
  name: text,
  effect,
  /** The model operation that asked for this one, or whose transcript it continues. */
  follows: text.optional(),
};

const callEnd = {
  operationId: text,
  callId: text,
  outcome: z.enum(['succeeded', 'failed', 'unknown']),
  ending,
  /** What the runtime does next about the operation. */
  reaction: z.enum(['continue', 'retry', 'report', 'settle', 'none']),
  retryInMs: count.optional(),
  durationMs: count,
  vendorRequestId: text.nullable(),
  error: z.strictObject({ category: errorCategory, status: count.optional() }).optional(),
  usage: tokenUsage.optional(),
};
const callEndContent = { result: ref.optional(), error: ref.optional() };

const decision = { approvalId: text, digest: text, scope: z.enum(['call', 'run']) };
const reason = { reason: ref.optional() };

const envelope = {
  v: z.literal(EVENT_VERSION),
  tenant: text,
  runId: text,
  initiator: text,
  work: text.nullable(),
  seq: z.int().positive(),
  /** The hash of the event before. */
  prev: text.nullable(),
  time,
  actor,
};

function event<T extends string, D extends z.ZodRawShape, C extends z.ZodRawShape>(type: T, data: D, content: C) {
  return z.strictObject({
    ...envelope,
    type: z.literal(type),
    data: z.strictObject(data),
    content: z.strictObject(content),
  });
}

export const journalEvent = z.discriminatedUnion('type', [
  event(
    'run.started',
    {
      agent: text,
      versions,
      tools: z.record(text, text),
      budget,
      labels: z.record(text, text),
      /** Keyed digests: a subject's id can itself be personal data. */
      subjects: z.array(text),
      purpose: text.nullable(),
      workSuppliedBy: text.nullable(),
      /** Set if the run is a conversation. */
      idleTimeoutMs: count.nullable(),
      /** Keyed digests of the launch's `Idempotency-Key` and body. */
      launch: z.strictObject({ key: text, request: text }).optional(),
    },
    { input: ref, definition: ref, context: ref.optional(), subjects: ref.optional() },
  ),
  event(
    'call.prepared',
    {
      ...operation,
      callId: text,
      attempt: z.int().positive(),
      idempotencyKey: text,
      idempotent: z.boolean(),
      externalPrincipal: text.nullable(),
      retriesCallId: text.optional(),
      retryReason: errorCategory.optional(),
      /** The approval that allows the call, or null if its rule asks for none. */
      approvalId: text.nullable(),
      versions,
      leaseId: text,
      timeoutMs: count,
    },
    { input: ref, setup: ref.optional() },
  ),
  event('call.denied', { ...operation, reason: denialReason, approvalId: text.optional() }, { input: ref, error: ref }),
  event('call.finished', callEnd, callEndContent),
  event('call.late', { ...callEnd, contradicts: z.boolean() }, callEndContent),
  event('reconcile.started', { operationId: text }, {}),
  event(
    'reconcile.finished',
    { operationId: text, finding: z.enum(['found', 'not_found', 'failed']) },
    { result: ref.optional(), evidence: ref.optional() },
  ),
  event(
    'operation.settled',
    { operationId: text, outcome: z.enum(['succeeded', 'failed']) },
    { result: ref.optional(), reason: ref },
  ),
  event(
    'approval.requested',
    {
      ...operation,
      ...decision,
      expiresAt: time,
      toolVersion: text,
      externalPrincipal: text.nullable(),
      /** Identifies the rule whose arguments a `run` approval covers. */
      rule: text,
      /** An earlier approval of this operation that no longer fits, because the tool has changed. */
      replaces: text.optional(),
    },
    { input: ref, shown: ref },
  ),
  event('approval.joined', { ...operation, approvalId: text }, { input: ref }),
  event('approval.approved', decision, reason),
  event('approval.denied', decision, reason),
  event('approval.expired', { approvalId: text }, {}),
  event('signal.refused', { signal: z.enum(['approve', 'deny']), key: text, fix: text }, {}),
  event('message.awaited', { expiresAt: time }, { output: ref.optional() }),
  event('message.received', { messageId: text }, { text: ref }),
  event('conversation.closed', { cause: z.enum(['request', 'idle']) }, {}),
  event('budget.reached', { limit: budgetLimit, allowed: count, spent: count, needed: count, next: text }, {}),
  event(
    'journal.diverged',
    { missing: z.union([z.strictObject({ seq: count, hash: text }), z.strictObject({ callId: text })]) },
    {},
  ),
  event('run.resumed', { budget }, reason),
  event('run.completed', {}, { output: ref.optional() }),
  event('run.failed', { operationId: text.optional() }, { error: ref }),
  event(
    'run.revoked',
    {
      via: z.enum(['api', 'signal', 'cancel', 'terminate']),
      authenticated: z.boolean(),
      /** Calls that were admitted before the revoke. Their results are still recorded. */
      inFlight: z.array(text),
    },
    reason,
  ),
  event('history.archived', { execution: text, events: count }, { history: ref }),
]);

export type JournalEvent = z.infer<typeof journalEvent>;
export type EventType = JournalEvent['type'];
export type EventOf<T extends EventType> = Extract<JournalEvent, { type: T }>;
export type DataOf<T extends EventType> = EventOf<T>['data'];
export type ContentRef = z.infer<typeof contentRef>;
export type Actor = z.infer<typeof actor>;
export type Effect = z.infer<typeof effect>;
export type Ending = z.infer<typeof ending>;
export type Budget = z.infer<typeof budget>;
export type TokenUsage = z.infer<typeof tokenUsage>;
export type ErrorCategory = z.infer<typeof errorCategory>;
export type DenialReason = z.infer<typeof denialReason>;
export type Versions = z.infer<typeof versions>;
export type OperationFacts = z.infer<z.ZodObject<typeof operation>>;
