import { z } from 'zod';
import { waitReasons } from '../protocol.js';

export const text = z.string();
export const count = z.int().nonnegative();
export const time = z.iso.datetime();

/** Points to encrypted content. The digest is salted, and the salt is stored with the content. Its class is `evidence`, unless it says `transcript`. */
export const contentRef = z.strictObject({ digest: text, bytes: count, transcript: z.literal(true).optional() });

export const actor = z.strictObject({
  kind: z.enum(['person', 'service', 'agent', 'runtime', 'unauthenticated']),
  id: text,
  /** The platform that spoke for this person. */
  via: text.optional(),
});

export const effect = z.enum(['read', 'reversible', 'irreversible']);
export const ending = z.enum(['succeeded', 'not-executed', 'rejected', 'perhaps-executed']);
export const budgetLimit = z.enum(['steps', 'tokens', 'usd', 'time', 'errors']);

/** Money is counted in billionths of a dollar, so that sums are exact and the cheapest token has a price. */
export const amounts = z.strictObject({ steps: count, tokens: count, nanoUsd: count, timeMs: count, errors: count });
/** A limit that is absent does not apply. */
export const budget = amounts.partial();
/** `nanoUsd` is null if no price is known. */
export const cost = z.strictObject({ tokens: count, nanoUsd: count.nullable() });
/** Billionths of a dollar for a million tokens. */
export const rate = z.strictObject({ input: count, output: count, cacheRead: count, cacheWrite: count });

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
  'no_secret',
  'not_found',
  'output_limit',
  'permission_denied',
  'rate_limit',
  'redirect',
  'schema',
  'server_error',
  'target_changed',
  'timeout',
  'tool_error',
  'unexpected',
]);

export const denialReason = z.enum([
  'schema',
  'unknown_tool',
  'definition',
  'policy',
  'unpriced',
  'denied',
  'withdrawn',
  'expired',
  'revoked',
  'ended',
  'unsafe_retry',
  'locked',
  'cancelled',
]);

export const versions = z.strictObject({
  runtime: text,
  code: text,
  agent: text,
  skills: z.record(text, text),
  model: text.optional(),
  tool: text.optional(),
});

export const waitReason = z.enum(waitReasons);
export const queueCause = z.enum([
  'reservation',
  'concurrency',
  'target',
  'breaker',
  'write_in_flight',
  'write_unknown',
]);
export const operationKind = z.enum(['model', 'tool', 'agent']);

/** Who may approve: `quorum` persons, each with one of `roles`, or with the role `approver` if it is empty. */
export const terms = z.strictObject({ roles: z.array(text), quorum: z.int().positive(), notInitiator: z.boolean() });
export const operationRef = z.strictObject({ runId: text, operationId: text });

/** `task` is the operation that started the child. What one agent tells another is a claim, never an order of ours. */
export const agentMessage = z.strictObject({
  sender: z.strictObject({ runId: text, agent: text }),
  receiver: z.strictObject({ runId: text, agent: text }),
  task: text,
  trust: z.enum(['untrusted', 'trusted']),
});

/** Ids that the operator has chosen as not secret, by field. */
export const ids = z.record(text, text);

/** Where a call goes. It holds no token and no body, and a route only as its template. */
export const target = z.strictObject({
  channel: z.enum(['function', 'http', 'ssh', 'mcp']),
  credential: text.optional(),
  host: text.optional(),
  method: text.optional(),
  route: text.optional(),
});

/** What the launcher says of a process. Its paths and arguments are content. */
export const processFacts = z.strictObject({ pid: count, sha256: z.hash('sha256'), confined: z.boolean() });

export const claimKind = z.enum(['action', 'check', 'source']);
export const claimVerdict = z.enum(['supported', 'unsupported', 'contradicted', 'stale']);
/** How a fork or an evaluation answered a call without sending it. */
export const played = z.enum(['recorded', 'replaced', 'simulated', 'not_recorded']);
export const noteKind = z.enum(['plan', 'conflict', 'uncertainty']);
export const gapKind = z.enum([
  'no_outcome',
  'contradicted',
  'unobserved_write',
  'outside_network',
  'bad_record',
  'unconfined',
  'sub_agent',
  'unavailable_content',
]);

export type ClaimKind = z.infer<typeof claimKind>;
export type ClaimVerdict = z.infer<typeof claimVerdict>;
export type GapKind = z.infer<typeof gapKind>;
export type Ids = z.infer<typeof ids>;
export type Target = z.infer<typeof target>;
export type ContentRef = z.infer<typeof contentRef>;
export type Actor = z.infer<typeof actor>;
export type Effect = z.infer<typeof effect>;
export type Ending = z.infer<typeof ending>;
export type Amounts = z.infer<typeof amounts>;
export type Budget = z.infer<typeof budget>;
export type BudgetLimit = z.infer<typeof budgetLimit>;
export type Cost = z.infer<typeof cost>;
export type Rate = z.infer<typeof rate>;
export type TokenUsage = z.infer<typeof tokenUsage>;
export type ErrorCategory = z.infer<typeof errorCategory>;
export type DenialReason = z.infer<typeof denialReason>;
export type Versions = z.infer<typeof versions>;
export type WaitReason = z.infer<typeof waitReason>;
export type QueueCause = z.infer<typeof queueCause>;
export type Terms = z.infer<typeof terms>;
export type OperationRef = z.infer<typeof operationRef>;
export type AgentMessage = z.infer<typeof agentMessage>;
export type Played = z.infer<typeof played>;
