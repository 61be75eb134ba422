import { z } from 'zod';
import { type Duration, duration } from '../duration.js';
import { callback, name } from './schema.js';
import type { AnyContext, RunInfo } from './tool.js';

export interface ApprovalRule<Args = unknown, Context = AnyContext> {
  /** `call` covers one operation with its arguments, `run` this tool for the rest of the run. Default: `call`. */
  scope?: 'call' | 'run';
  /** The arguments that a `run` approval covers. Others need an approval of their own. */
  admits?(args: Args, run: RunInfo<Context>): boolean;
  /** `admits` in the approver's words, such as "refunds up to $50". */
  covers?: string;
  /** An approver needs one of these. Default: the role `approver`. */
  roles?: string[];
  /** How many different people must approve. Default: 1. */
  quorum?: number;
  /** Whoever launched the run cannot approve. */
  notInitiator?: boolean;
  /** How long the request stands, and with it the approval. Default: `'72h'`. */
  expires?: Duration;
}

export type Ruling<Args = unknown, Context = AnyContext> =
  | 'none'
  | 'run'
  | 'call'
  | ApprovalRule<Args, Context>
  /** Refuses the call outright. The model reads the text. */
  | { deny: string };

export type ApprovalSetting<Args = unknown, Context = AnyContext> =
  | Ruling<Args, Context>
  | ((args: Args, run: RunInfo<Context>) => Ruling<Args, Context> | Promise<Ruling<Args, Context>>);

export const approvalRule = z.strictObject({
  scope: z.enum(['call', 'run']).optional(),
  admits: callback.optional(),
  covers: z.string().optional(),
  roles: z.array(name).min(1).optional(),
  quorum: z.int().min(1).max(100).optional(),
  notInitiator: z.boolean().optional(),
  expires: duration.optional(),
});
const denial = z.strictObject({ deny: z.string() });

const scopes = z.enum(['none', 'run', 'call']);
const expected = "must be 'none', 'run', 'call', a rule such as { scope: 'call', expires: '1h' }, { deny: 'why' }";

export const ruling = z.union([scopes, approvalRule, denial], expected);
export const approvalSetting = z.union(
  [scopes, approvalRule, denial, callback],
  `${expected}, or a function that gives one`,
);

export function lacksArgumentRule(setting: z.infer<typeof approvalSetting> | undefined): boolean {
  return (
    setting === 'run' ||
    (typeof setting === 'object' && 'scope' in setting && setting.scope === 'run' && !setting.admits)
  );
}
