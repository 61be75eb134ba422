import { z } from 'zod';
import type { Placement } from '../decisions/classify.js';
import { type Duration, duration, toMs } from '../duration.js';
import { limits } from '../limits.js';
import { type Effect, effect } from '../schemas/fields.js';
import { type ApprovalSetting, approvalSetting, lacksArgumentRule } from './approval.js';
import { usd } from './limits.js';
import { anySchema, callback, check, label, name, objectSchema, type Schema } from './schema.js';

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

export interface ToolContext<Context = AnyContext> extends RunInfo<Context> {
  /** The same on every attempt at this operation. */
  idempotencyKey: string;
  /** Aborts when the call times out or the run is revoked. */
  signal: AbortSignal;
  operationId: string;
  callId: string;
  /** Records the id under which the vendor logged this request. */
  setVendorRequestId(id: string | null | undefined): void;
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
  /** The account that the vendor sees. */
  externalPrincipal?: string;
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
  preview?(args: Args, run: RunInfo<Context> & { signal: AbortSignal }): unknown;
  run(args: Args, ctx: ToolContext<Context>): Result | Promise<Result>;
  /** The line that an approver reads. */
  summary?(args: Args, run: RunInfo<Context>): string;
  /** Says how a call that threw `error` ended. Return nothing to leave it to the default. */
  classifyError?(error: unknown): Placement | Placement['ending'] | undefined;
  /** Looks, without changing anything, whether a write whose outcome is unknown took place. */
  reconcile?(args: Args, ctx: ToolContext<Context>): Finding | Promise<Finding>;
}

// biome-ignore lint/suspicious/noExplicitAny: a list holds tools of many argument types
export type AnyTool = Tool<any>;

export const retrySettings = z.strictObject({
  attempts: z.int().min(1).max(100).optional(),
  delay: duration.optional(),
  maxDelay: duration.optional(),
  keyTtl: duration.optional(),
});

export const timeout = duration.refine((value) => !(toMs(value) > limits.callTimeoutMs), 'must be at most 12h');

export const toolShape = z
  .strictObject({
    name,
    description: z.string(),
    input: objectSchema,
    output: anySchema.optional(),
    effect: effect.optional(),
    approval: approvalSetting.optional(),
    idempotent: z.boolean().optional(),
    timeout: timeout.optional(),
    retry: retrySettings.optional(),
    version: label.optional(),
    externalPrincipal: label.optional(),
    usd: z.union([usd, callback], 'must be dollars, or a function that gives them').optional(),
    key: callback.optional(),
    repeatable: z.boolean().optional(),
    polling: z.boolean().optional(),
    wayBack: z.union([z.string(), callback]).optional(),
    preview: callback.optional(),
    run: callback,
    summary: callback.optional(),
    classifyError: callback.optional(),
    reconcile: callback.optional(),
  })
  .refine((tool) => !(tool.key && tool.repeatable), 'A tool with a `key` cannot be `repeatable`: leave one out')
  .refine((tool) => effectOf(tool) !== 'irreversible' || !lacksArgumentRule(tool.approval), {
    path: ['approval'],
    message:
      "an irreversible tool gets 'run' scope only with a rule for its arguments: " +
      "use { scope: 'run', admits: (args) => … }, or 'call'",
  });

export function effectOf(tool: { effect?: Effect }): Effect {
  return tool.effect ?? 'irreversible';
}

type ArgsOf<Input> = Input extends Schema<infer Args> ? Args : never;

/** The result keeps its name and schema in its type, from which a workflow's calls get theirs. */
export function defineTool<const Name extends string, Input extends Schema, Result, Context = AnyContext>(
  tool: Tool<ArgsOf<Input>, Result, Context> & { name: Name; input: Input },
): Tool<ArgsOf<Input>, Result, Context> & { name: Name; input: Input } {
  check(toolShape, tool, `Tool "${tool?.name}"`);
  return tool;
}
