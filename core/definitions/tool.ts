import { z } from 'zod';
import type { Placement } from '../decisions/classify.js';
import type { Duration } from '../duration.js';
import type { Effect } from '../schemas/fields.js';
import type { ApprovalSetting } from './approval.js';
import type { Channel } from './channel-tools.js';
import { type Credential, credentialShape } from './credential.js';
import type { RecordKeeping } from './evidence.js';
import { anySchema, callback, check, label, name, objectSchema, type Schema } from './schema.js';
import { needsArgumentRule, toolRules } from './tool-rules.js';

// biome-ignore lint/suspicious/noExplicitAny: a tool is defined apart from the agents whose context it reads
export type AnyContext = any;

/** What the launcher fixed about a run. The model can change none of it. */
export interface RunInfo<Context = AnyContext> {
  runId: string;
  agent: string;
  tenant: string;
  initiator: string;
  work: string | undefined;
  context: Context;
  labels: Record<string, string>;
}

/** What a hook gets, which looks and changes nothing. */
export interface Look<Context = AnyContext> extends RunInfo<Context> {
  operationId: string;
  /** Aborts when the call times out or the run is revoked. */
  signal: AbortSignal;
  /** Journals each request before it leaves, and adds the tool's credential to those for its origin. */
  fetch: typeof fetch;
  /** ledgerun's own files and secrets, for a tool that lets a model name paths. */
  privatePaths: { hidden: string[]; readOnly: string[] };
}

/** How the runtime looks at what a write changes. A state is text, bytes or JSON, and null if there is no such target. */
export interface Mutation<Args = unknown, Context = AnyContext> {
  target(args: Args, run: RunInfo<Context>): string;
  observe(args: Args, ctx: Look<Context>): unknown;
  /** The state that the call should leave, which gives its approver a diff. */
  intended?(args: Args, before: unknown): unknown;
}

export interface ToolContext<Context = AnyContext> extends Look<Context>, RecordKeeping {
  /** The same on every attempt at this operation. */
  idempotencyKey: string;
  callId: string;
  /** Records the id under which the vendor logged this request. */
  setVendorRequestId(id: string | null | undefined): void;
  /** Says how far a long call has come. */
  progress(progress: CallProgress): void;
}

export interface CallProgress {
  progress: number;
  total?: number;
  message?: string;
}

export interface RetrySettings {
  /** Calls in all, the first included. */
  attempts?: number;
  /** The wait before the first retry. It doubles each time, up to `maxDelay`. */
  delay?: Duration;
  maxDelay?: Duration;
  /** How long the vendor remembers an idempotency key. */
  keyTtl?: Duration;
}

/** What a `reconcile` hook found at the vendor. Only `found: true` settles the operation. */
export type Finding = { found: true; result?: unknown } | { found: false; evidence?: string };

export interface Tool<Args = unknown, Result = unknown, Context = AnyContext> {
  name: string;
  description: string;
  input: Schema<Args>;
  output?: Schema;
  /** Default: `'irreversible'`. */
  effect?: Effect;
  /** Default: `'none'` for a read, `'run'` if reversible, else `'call'`. */
  approval?: ApprovalSetting<Args, Context>;
  /** The receiver honours `ctx.idempotencyKey`, so a call that was perhaps executed can be repeated. */
  idempotent?: boolean;
  /** Default: `'60s'`. */
  timeout?: Duration;
  retry?: RetrySettings;
  version?: string;
  /** What `ctx.fetch` signs in with. */
  credential?: Credential;
  /** The account that the vendor sees, for a tool that holds its own secret. */
  externalPrincipal?: string;
  /** Fields of the arguments or the result that hold ids, such as `order.id`. They are journaled in the clear. */
  ids?: string[];
  /** Set by `httpTool`, `sshTool` and `mcpTools`. */
  channel?: Channel;
  /** What one call costs, in dollars. */
  usd?: number | ((args: Args, run: RunInfo<Context>) => number);
  /** What makes two writes the same piece of business, such as an invoice number. */
  key?(args: Args, run: RunInfo<Context>): string | number;
  /** The same write may be made again without asking anyone. */
  repeatable?: boolean;
  /** It is meant to be called again and again, so the run's breakers ignore it. */
  polling?: boolean;
  /** How the write can be taken back, for its approver. */
  wayBack?: string | ((args: Args, run: RunInfo<Context>) => string);
  /** Looks, without changing anything, at what the call would change, for its approver. */
  preview?(args: Args, ctx: Look<Context>): unknown;
  mutation?: Mutation<Args, Context>;
  /** Reverses a call that succeeded. `result` is that call's, and `before` the state that `mutation` observed. */
  undo?(args: Args, ctx: ToolContext<Context> & { result: unknown; before: unknown }): unknown;
  run(args: Args, ctx: ToolContext<Context>): Result | Promise<Result>;
  /** The line that an approver reads. */
  summary?(args: Args, run: RunInfo<Context>): string;
  /** Says how a call that threw `error` ended. Return nothing to leave it to the default. */
  classifyError?(error: unknown): Placement | Placement['ending'] | undefined;
  /** Looks, without changing anything, whether a write whose outcome is unknown took place. */
  reconcile?(args: Args, ctx: Omit<ToolContext<Context>, keyof RecordKeeping>): Finding | Promise<Finding>;
}

// biome-ignore lint/suspicious/noExplicitAny: a list holds tools of many argument types
export type AnyTool = Tool<any>;

export const toolShape = z
  .strictObject({
    ...toolRules,
    name,
    description: z.string(),
    input: objectSchema,
    output: anySchema.optional(),
    externalPrincipal: label.optional(),
    credential: credentialShape.optional(),
    channel: z.looseObject({}).optional(),
    preview: callback.optional(),
    mutation: z.strictObject({ target: callback, observe: callback, intended: callback.optional() }).optional(),
    undo: callback.optional(),
    run: callback,
    classifyError: callback.optional(),
    reconcile: callback.optional(),
  })
  .refine(
    (tool) => !(tool.credential && tool.externalPrincipal),
    'Its `credential` names the account: leave `externalPrincipal` out',
  )
  .refine((tool) => tool.effect !== 'read' || !(tool.mutation || tool.undo), 'A read has no `mutation` or `undo`')
  .superRefine(needsArgumentRule);

export function principalOf({ credential, externalPrincipal }: AnyTool): string | null {
  return credential?.externalPrincipal ?? externalPrincipal ?? null;
}

export type ArgsOf<Input> = Input extends Schema<infer Args> ? Args : never;

/** The result keeps its name and schema in its type, from which a workflow's calls get theirs. */
export function defineTool<const Name extends string, Input extends Schema, Result, Context = AnyContext>(
  tool: Tool<ArgsOf<Input>, Result, Context> & { name: Name; input: Input },
): Tool<ArgsOf<Input>, Result, Context> & { name: Name; input: Input } {
  check(toolShape, tool, `Tool "${tool?.name}"`);
  return tool;
}
