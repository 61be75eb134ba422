import { type ApprovalRule, type Ruling, ruling } from '../definitions/approval.js';
import { check, jsonSchemaOf } from '../definitions/schema.js';
import { type AnyTool, effectOf, type RunInfo } from '../definitions/tool.js';
import { toMs } from '../duration.js';

/** What an approver reads beside the arguments. */
export interface Shown {
  summary: string;
  description: string;
  /** What saying yes allows. */
  covers: string;
}

/** The approval that a call needs. */
export interface Requirement {
  scope: 'call' | 'run';
  expiresInMs: number;
  /** The rule as text. A `run` approval holds only for as long as this stays the same. */
  rule: string;
  shown: Shown;
}

const defaultRuling = { read: 'none', reversible: 'run', irreversible: 'call' } as const;
const DEFAULT_EXPIRY = '72h';

/** Applies a tool's approval setting to one call. Throws if the operator's rule or summary does. */
export async function requirementOf(tool: AnyTool, args: unknown, run: RunInfo): Promise<Requirement | undefined> {
  const setting = tool.approval ?? defaultRuling[effectOf(tool)];
  const result: Ruling = typeof setting === 'function' ? await setting(args, run) : setting;
  if (result === 'none') return undefined;
  check(ruling, result, 'Its result');

  const rule: ApprovalRule = typeof result === 'string' ? { scope: result } : result;
  const scope = rule.scope === 'run' && (!rule.admits || rule.admits(args, run) === true) ? 'run' : 'call';
  const argumentRule = rule.admits ?? (typeof setting === 'function' ? setting : undefined);
  const admitted = rule.covers ?? (argumentRule ? `arguments that this rule admits: ${argumentRule}` : 'any arguments');
  return {
    scope,
    expiresInMs: toMs(rule.expires ?? DEFAULT_EXPIRY),
    rule: JSON.stringify([setting, rule], (_, value) => (typeof value === 'function' ? String(value) : value)),
    shown: {
      summary: String(tool.summary?.(args, run) ?? labelledFields(tool, args)),
      description: tool.description,
      covers:
        scope === 'call' ? 'This one call, with these arguments' : `Every ${tool.name} call in this run: ${admitted}`,
    },
  };
}

function labelledFields(tool: AnyTool, args: unknown): string {
  const properties = (jsonSchemaOf(tool.input).properties ?? {}) as Record<string, { title?: string } | undefined>;
  const fields = Object.entries(args ?? {})
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) => `${properties[key]?.title ?? key}: ${JSON.stringify(value)}`);
  return fields.length > 0 ? `${tool.name} (${fields.join(', ')})` : tool.name;
}
