import { z } from 'zod';
import { event } from './event.js';
import { decisionEvents, recordEvents } from './evidence-events.js';
import * as field from './fields.js';

const { text, count, time, contentRef: ref } = field;

/** Any event that can be an operation's first describes it in full. */
const operation = {
  operationId: text,
  step: text,
  kind: field.operationKind,
  name: text,
  effect: field.effect,
  /** The model operation that asked for this one, or whose transcript it continues. */
  follows: text.optional(),
  played: field.played.optional(),
  /** For a launched process: keyed digests of its request and its own idempotency key, and the number of that request. */
  ask: z.strictObject({ digest: text, occurrence: count, key: text.optional() }).optional(),
};

/** A keyed digest of a tool's error, or of its arguments and result. It shows a run going in circles. */
const echo = text.optional();

const callEnd = {
  operationId: text,
  callId: text,
  outcome: z.enum(['succeeded', 'failed', 'unknown']),
  ending: field.ending,
  /** What the runtime does next about the operation. */
  reaction: z.enum(['continue', 'retry', 'report', 'settle', 'none']),
  retryInMs: count.optional(),
  durationMs: count,
  vendorRequestId: text.nullable(),
  error: z.strictObject({ category: field.errorCategory, status: count.optional() }).optional(),
  unseen: z.array(field.gapKind.extract(['outside_network', 'bad_record'])).optional(),
  /** The result is longer than what a model is shown of it. */
  cut: z.literal(true).optional(),
  /** From the result. */
  ids: field.ids.optional(),
  /** What the provider reported. */
  usage: field.tokenUsage.optional(),
};
const callEndContent = { result: ref.optional(), error: ref.optional(), badRecord: ref.optional() };

const decision = { approvalId: text, digest: text, scope: z.enum(['call', 'run']) };
const covered = { ...decision, expiresAt: time, toolVersion: text, externalPrincipal: text.nullable() };
const reason = { reason: ref.optional() };

const runEvents = [
  event(
    'run.started',
    {
      agent: text,
      /** The agent's own workflow, if it has one. */
      workflow: text.optional(),
      versions: field.versions,
      tools: z.record(text, text),
      budget: field.budget,
      labels: z.record(text, text),
      /** Keyed digests: a subject's id can itself be personal data. */
      subjects: z.array(text),
      purpose: text.nullable(),
      workSuppliedBy: text.nullable(),
      /** Set if the run is a conversation. */
      idleTimeoutMs: count.nullable(),
      stream: z.boolean(),
      /** The parent first, the root last. They are history, and authorize nothing. */
      ancestors: z.array(text),
      message: field.agentMessage.optional(),
      process: field.processFacts.optional(),
      claims: z.literal(true).optional(),
      critical: z.literal(true).optional(),
      /** A criterion's name is a keyed digest, or for a sign-off the role. */
      tasks: z
        .array(
          z.strictObject({
            name: text,
            criteria: z.array(z.strictObject({ kind: z.enum(['artifact', 'check', 'signoff']), name: text })),
          }),
        )
        .optional(),
      /** The run whose writes this one reverses. */
      undoes: text.optional(),
      /** The launcher's, by W3C Trace Context. */
      traceparent: text.optional(),
      /** Set for a fork or an evaluation: the run that it comes from, the step, and which calls may really be sent. */
      playback: z
        .strictObject({ of: text.optional(), at: text.optional(), live: z.enum(['reads', 'all']).optional() })
        .optional(),
      /** Keyed digests of the launch's `Idempotency-Key` and body. */
      launch: z.strictObject({ key: text, request: text }).optional(),
    },
    {
      input: ref,
      definition: ref,
      context: ref.optional(),
      subjects: ref.optional(),
      process: ref.optional(),
      tasks: ref.optional(),
      undoes: ref.optional(),
      playback: ref.optional(),
    },
  ),
  // Without a code or a signal, the launcher was lost.
  event('process.exited', { code: count.nullable(), signal: text.nullable() }, {}),
  // Digests of the tools that an MCP server had when the run first asked.
  event('tools.listed', { server: text, tools: z.array(text) }, {}),
  event('message.awaited', { expiresAt: time }, { output: ref.optional() }),
  /** In place of that, if the next message is there already. */
  event('message.answered', {}, { output: ref.optional() }),
  event('message.received', { messageId: text }, { text: ref }),
  event('conversation.closed', { cause: z.enum(['request', 'idle']) }, {}),
  event(
    'budget.reached',
    // The owner is this run, an ancestor, or "tenant".
    { owner: text, limit: field.budgetLimit, allowed: count, spent: count, needed: count, next: text },
    {},
  ),
  event('breaker.tripped', { cause: z.enum(['same_error', 'same_result']), name: text, operations: z.array(text) }, {}),
  event(
    'journal.diverged',
    {
      missing: z.union([
        z.strictObject({ seq: count, hash: text }),
        z.strictObject({ callId: text }),
        z.strictObject({ endOf: text }),
      ]),
    },
    {},
  ),
  event('run.resumed', { budget: field.budget, tenantBudget: field.budget.optional() }, reason),
  event('run.completed', {}, { output: ref.optional() }),
  event('run.failed', { operationId: text.optional() }, { error: ref }),
  event(
    'run.revoked',
    {
      via: z.enum(['api', 'parent', 'signal', 'cancel', 'terminate']),
      authenticated: z.boolean(),
      /** Calls of the run and its descendants that were admitted before. Their results are still recorded. */
      inFlight: z.array(text),
    },
    reason,
  ),
  event('run.restored', { backupAt: time.nullable() }, {}),
  event('run.kept', {}, {}),
  event('run.released', {}, {}),
  event(
    'content.erased',
    { classes: z.array(z.enum(['evidence', 'transcript'])), cause: z.enum(['request', 'retention']) },
    {},
  ),
  // Values of fields that a schema marks as sensitive, for views to mask.
  event('values.marked', {}, { values: ref }),
  event('history.archived', { execution: text, events: count }, { history: ref }),
] as const;

const operationEvents = [
  event('call.queued', { ...operation, cause: field.queueCause, queue: text }, { input: ref }),
  event(
    'call.prepared',
    {
      ...operation,
      callId: text,
      attempt: z.int().positive(),
      idempotencyKey: text,
      idempotent: z.boolean(),
      externalPrincipal: text.nullable(),
      task: text.optional(),
      target: field.target.optional(),
      /** From the arguments. */
      ids: field.ids.optional(),
      retriesCallId: text.optional(),
      retryReason: field.errorCategory.optional(),
      /** The approval that allows the call, or null if its rule asks for none. */
      approvalId: text.nullable(),
      versions: field.versions,
      leaseId: text,
      timeoutMs: count,
      reserved: field.cost,
      /** The call counts against its tenant's limits. */
      metered: z.boolean(),
      /** `capped`: it takes one of the account's slots. `watched`: the account has been failing. */
      credential: z.strictObject({ key: text, capped: z.boolean(), watched: z.boolean() }).optional(),
      /** What its rule asked for, if a grant covers it. A request has them itself. */
      terms: field.terms.optional(),
      /** A keyed digest of its mutation's target, which no other call has while this one is out. */
      mutates: text.optional(),
      /** Keyed digests of what makes two writes the same, before the schema too if that changed them, of the arguments, and of a keyed write's context. */
      write: z
        .strictObject({ fingerprint: text, asGiven: text.optional(), args: text, context: text.optional() })
        .optional(),
    },
    // `given` holds what the schema made `input` from, if the call can be undone.
    { input: ref, given: ref.optional(), setup: ref.optional(), trimmed: ref.optional() },
  ),
  event(
    'call.denied',
    { ...operation, reason: field.denialReason, approvalId: text.optional(), echo },
    { input: ref, error: ref },
  ),
  event(
    'call.finished',
    {
      ...callEnd,
      /** What the budgets were charged: an upper bound, where no usage was reported. */
      cost: field.cost,
      rate: field.rate.optional(),
      /** By how much the cost passed its reservation. */
      overrun: field.cost.optional(),
      /** The provider's breaker is open, so this failure spends no attempt. */
      outage: z.literal(true).optional(),
      echo,
    },
    callEndContent,
  ),
  event('call.late', { ...callEnd, contradicts: z.boolean() }, callEndContent),
  event('call.progressed', { operationId: text, callId: text, progress: z.number(), total: z.number().optional() }, {}),
  event('operation.delivered', { operationId: text, key: text.optional() }, {}),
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
  event('operation.reused', { ...operation, from: field.operationRef, echo }, { input: ref, result: ref.optional() }),
  event('child.started', { ...operation, childId: text, message: field.agentMessage }, { input: ref }),
  event(
    'child.waiting',
    {
      childId: text,
      waitingFor: z.array(field.waitReason),
      needsPerson: z.boolean(),
      ended: z.boolean(),
      /** The open gaps of a critical child that has ended. They are given when they change. */
      gaps: z.array(text).optional(),
    },
    {},
  ),
  event(
    'child.finished',
    {
      operationId: text,
      childId: text,
      status: z.enum(['completed', 'failed', 'revoked']),
      message: field.agentMessage,
      echo,
    },
    callEndContent,
  ),
] as const;

/** One request of `ctx.fetch`. It has no call if a hook made it. */
const request = {
  operationId: text,
  callId: text.nullable(),
  requestId: text,
  externalPrincipal: text.nullable(),
  target: field.target,
  isWrite: z.boolean(),
  /** A keyed digest of its method, URL and body. */
  digest: text,
  retriesRequestId: text.optional(),
};

const requestEvents = [
  event('request.prepared', { ...request, idempotencyKey: text.optional(), ids: field.ids.optional() }, { url: ref }),
  event('request.denied', { ...request, reason: field.denialReason }, { url: ref }),
  event(
    'request.finished',
    {
      requestId: text,
      ending: field.ending,
      status: count.optional(),
      durationMs: count,
      vendorRequestId: text.nullable(),
    },
    {},
  ),
] as const;

const approvalEvents = [
  event('preview.started', { operationId: text, name: text }, {}),
  event(
    'approval.requested',
    {
      ...operation,
      ...covered,
      terms: field.terms,
      /** Identifies the rule whose arguments a `run` approval covers. */
      rule: text,
      /** What the run's whole tree has spent, and what the call costs. */
      spent: field.amounts.extend({ unpriced: count }),
      nanoUsd: count.nullable(),
      /** The same write, which has succeeded before. */
      earlier: field.operationRef.optional(),
      /** An earlier request for this operation that no longer fits. */
      replaces: z
        .strictObject({ approvalId: text, why: z.enum(['changed', 'duplicate', 'edited', 'target']) })
        .optional(),
      /** A keyed digest of the target's state, or else of the preview. The call leaves only while that stands. */
      seen: text.optional(),
    },
    // `edit` holds an approver's arguments as they gave them, and `input` as the schema made them.
    { input: ref, shown: ref, edit: ref.optional() },
  ),
  event(
    'approval.granted',
    // `roles` are the granter's, and `args` is a keyed digest of the arguments of a `call` grant.
    { ...covered, name: text, effect: field.effect, roles: z.array(text), args: text.optional() },
    { input: ref, shown: ref },
  ),
  event('approval.joined', { ...operation, approvalId: text }, { input: ref }),
  event('approval.approved', { ...decision, roles: z.array(text) }, reason),
  event('approval.denied', { ...decision, roles: z.array(text) }, reason),
  event('approval.withdrawn', { ...decision, roles: z.array(text) }, reason),
  event('approval.expired', { approvalId: text }, {}),
  event('signal.refused', { signal: z.enum(['approve', 'deny']), key: text, fix: text }, {}),
] as const;

export const journalEvent = z.discriminatedUnion('type', [
  ...runEvents,
  ...operationEvents,
  ...requestEvents,
  ...approvalEvents,
  ...recordEvents,
  ...decisionEvents,
]);

export type JournalEvent = z.infer<typeof journalEvent>;
export type EventType = JournalEvent['type'];
export type EventOf<T extends EventType> = Extract<JournalEvent, { type: T }>;
export type DataOf<T extends EventType> = EventOf<T>['data'];
export type OperationFacts = z.infer<z.ZodObject<typeof operation>>;
