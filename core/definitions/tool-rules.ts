import { z } from 'zod';
import { duration, toMs } from '../duration.js';
import { limits } from '../limits.js';
import { type Effect, effect } from '../schemas/fields.js';
import { approvalSetting, lacksArgumentRule } from './approval.js';
import { usd } from './limits.js';
import { callback, label } from './schema.js';

export const retrySettings = z.strictObject({
  attempts: z.int().min(1).max(100).optional(),
  delay: duration.optional(),
  maxDelay: duration.optional(),
  keyTtl: duration.optional(),
});

export const timeout = duration.refine((value) => !(toMs(value) > limits.callTimeoutMs), 'must be at most 12h');

/** What the operator says about a call, whether it is a tool's, a route's or an MCP server's. */
export const toolRules = {
  effect: effect.optional(),
  approval: approvalSetting.optional(),
  idempotent: z.boolean().optional(),
  timeout: timeout.optional(),
  retry: retrySettings.optional(),
  version: label.optional(),
  usd: z.union([usd, callback], 'must be dollars, or a function that gives them').optional(),
  key: callback.optional(),
  repeatable: z.boolean().optional(),
  polling: z.boolean().optional(),
  wayBack: z.union([z.string(), callback]).optional(),
  summary: callback.optional(),
  ids: z.array(label).max(limits.ids).optional(),
};

export function effectOf(tool: { effect?: Effect }): Effect {
  return tool.effect ?? 'irreversible';
}

export function needsArgumentRule(tool: z.infer<z.ZodObject<typeof toolRules>>, context: z.RefinementCtx): void {
  if (tool.key && tool.repeatable) context.addIssue('A tool with a `key` cannot be `repeatable`: leave one out');
  if (effectOf(tool) !== 'irreversible' || !lacksArgumentRule(tool.approval)) return;
  context.addIssue({
    code: 'custom',
    path: ['approval'],
    message:
      "an irreversible tool gets 'run' scope only with a rule for its arguments: " +
      "use { scope: 'run', admits: (args) => … }, or 'call'",
  });
}
