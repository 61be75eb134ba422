import { z } from 'zod';
import { type Duration, duration } from '../duration.js';
import { callback } from './schema.js';
import type { AnyContext, RunInfo } from './tool.js';

export interface ApprovalRule<Args = unknown, Context = AnyContext> {
  /** `call` covers one operation with its arguments, `run` this tool for the rest of the run. Default: `call`. */
  scope?: 'call' | 'run';
  /** The arguments that a `run` approval covers. Others need an approval of their own. */
  admits?(args: Args, run: RunInfo<Context>): boolean;
  /** `admits` in the approver's words, such as "refunds up to $50". */
  covers?: string;
  /** How long the request stands, and with it the approval. Default: `'72h'`. */
  expires?: Duration;
}

export type Ruling<Args = unknown, Context = AnyContext> = 'none' | 'run' | 'call' | ApprovalRule<Args, Context>;

export type ApprovalSetting<Args = unknown, Context = AnyContext> =
  | Ruling<Args, Context>
  | ((args: Args, run: RunInfo<Context>) => Ruling<Args, Context> | Promise<Ruling<Args, Context>>);

const rule = z.strictObject({
  scope: z.enum(['call', 'run']).optional(),
  admits: callback.optional(),
  covers: z.string().optional(),
  expires: duration.optional(),
});

const scopes = z.enum(['none', 'run', 'call']);
const expected = "must be 'none', 'run', 'call', a rule such as { scope: 'call', expires: '1h' }";

export const ruling = z.union([scopes, rule], expected);
export const approvalSetting = z.union([scopes, rule, callback], `${expected}, or a function that gives one`);

export function lacksArgumentRule(setting: z.infer<typeof approvalSetting> | undefined): boolean {
  return setting === 'run' || (typeof setting === 'object' && setting.scope === 'run' && !setting.admits);
}
