import { z } from 'zod';
import { label } from '../definitions/schema.js';
import { count, effect, ending, ids, processFacts, target, text, time } from './fields.js';
import { date, launchRequest, page, sought } from './requests.js';
import { approvalView, namedActor, operationView, processView, runSummary, runView } from './views.js';

const path = z.string().max(4096);

export const setupQuery = z.strictObject({ agent: label.optional() });

/** What a launcher must know before it starts a process. */
export const processSetup = z.object({
  agent: text,
  /** Variables that hold secrets. */
  secrets: z.array(text),
  /** Paths on the server's machine that the process must not read, and that it must not change. */
  hidden: z.array(text),
  readOnly: z.array(text),
  /** The launcher runs under `exec` itself. */
  nested: z.boolean(),
});

export const processRequest = launchRequest
  .omit({ input: true, stream: true })
  .partial({ agent: true })
  .extend({
    process: processFacts.extend({
      executable: path,
      args: z.array(z.string()),
      cwd: path,
      host: label,
      signer: label.nullable(),
    }),
  });

/** `tokens` and `paths` are variables for the process. Each path goes after the server's URL. */
export const processStart = z.object({ run: runView, tokens: z.record(text, text), paths: z.record(text, text) });
export const exitRequest = z.strictObject({
  code: count.nullable(),
  signal: z
    .string()
    .regex(/^SIG\w{1,10}$/)
    .nullable(),
});

export const lockRequest = z
  .strictObject({ name: label.optional(), all: z.literal(true).optional() })
  .refine(({ name, all }) => !name !== !all, 'Give a `name`, or `all: true`');

export const credentialPage = z.object({
  credentials: z.array(
    z.object({
      name: text,
      externalPrincipal: text,
      place: text.nullable(),
      source: z.enum(['env', 'file', 'command', 'function']),
      agents: z.array(text),
      locked: z.object({ since: time, by: namedActor }).nullable(),
    }),
  ),
});

/** A call, or one request that it made with `ctx.fetch`. */
export const sentView = z.object({
  /** A call's id, or a request's. */
  id: text,
  callId: text.nullable(),
  operationId: text,
  runId: text,
  name: text,
  effect,
  at: time,
  externalPrincipal: text.nullable(),
  target: target.nullable(),
  ids,
  idempotencyKey: text.nullable(),
  vendorRequestId: text.nullable(),
  /** The call or request that it repeats. */
  retries: text.nullable(),
  ending: ending.nullable(),
  status: count.nullable(),
  operationStatus: operationView.shape.status,
  /** It is a call that left only through its requests. */
  hasRequests: z.boolean(),
});

export const callsQuery = z.strictObject({
  account: label.optional(),
  since: date.optional(),
  until: date.optional(),
  ...page,
});
export const callPage = z.object({ calls: z.array(sentView), next: text.nullable() });

export const whoQuery = z.strictObject({ id: sought.min(1), ...page });

export const attribution = z.object({
  foundBy: z.enum(['vendorRequestId', 'idempotencyKey', 'callId', 'operationId', 'resource', 'externalPrincipal']),
  call: sentView,
  run: runSummary,
  process: processView.nullable(),
  workSuppliedBy: namedActor.nullable(),
  /** Null if its rule asked for none. */
  approval: approvalView.pick({ id: true, scope: true, status: true, approvedBy: true }).nullable(),
  /** The links that the walk lacks. */
  missing: z.array(
    z.object({ link: z.enum(['externalPrincipal', 'vendorRequestId', 'outcome', 'work', 'initiator']), why: text }),
  ),
});
export const whoPage = z.object({ matches: z.array(attribution), next: text.nullable() });

export type ProcessSetup = z.infer<typeof processSetup>;
export type ProcessRequest = z.infer<typeof processRequest>;
export type ProcessStart = z.infer<typeof processStart>;
export type ExitRequest = z.infer<typeof exitRequest>;
export type LockRequest = z.infer<typeof lockRequest>;
export type CredentialPage = z.infer<typeof credentialPage>;
export type SentView = z.infer<typeof sentView>;
export type CallsQuery = z.infer<typeof callsQuery>;
export type CallPage = z.infer<typeof callPage>;
export type WhoQuery = z.infer<typeof whoQuery>;
export type Attribution = z.infer<typeof attribution>;
export type WhoPage = z.infer<typeof whoPage>;
