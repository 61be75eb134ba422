import { type ApprovalRule, type Ruling, ruling } from '../definitions/approval.js';
import { check, jsonSchemaOf } from '../definitions/schema.js';
import type { AnyTool, RunInfo } from '../definitions/tool.js';
import { effectOf } from '../definitions/tool-rules.js';
import { toMs } from '../duration.js';
import { pictureOf } from '../picture.js';
import type { Terms } from '../schemas/fields.js';

/** What an approver reads beside the arguments. */
export interface Shown {
  summary: string;
  description: string;
  /** What saying yes allows. */
  covers: string;
  wayBack: string | null;
  preview: unknown;
}

/** The approval that a call needs. */
export interface Requirement {
  scope: 'call' | 'run';
  terms: Terms;
  expiresInMs: number;
  /** The rule as text. A `run` approval holds only for as long as this stays the same. */
  rule: string;
  shown: Shown;
}

/** What a tool's rule says of one call. `ifDuplicate` is for a write that turns out to repeat another. */
export type Policy = { denial: string } | { requirement?: Requirement; ifDuplicate?: Requirement };

export const DEFAULT_EXPIRY = '72h';
export const ONE_CALL = 'This one call, with these arguments';

const defaultRuling = { read: 'none', reversible: 'run', irreversible: 'call' } as const;
const defaultWayBack = {
  read: null,
  reversible: 'The tool is reversible, but does not say how.',
  irreversible: 'None: it is irreversible.',
};

export function settingOf(tool: AnyTool): NonNullable<AnyTool['approval']> {
  return tool.approval ?? defaultRuling[effectOf(tool)];
}

/** Applies a tool's approval setting to one call. Throws if any of the operator's functions does. */
export async function policyOf(tool: AnyTool, args: unknown, run: RunInfo): Promise<Policy> {
  const setting = settingOf(tool);
  const result: Ruling = typeof setting === 'function' ? await setting(args, run) : setting;
  if (result === 'none' && effectOf(tool) === 'read') return {};
  check(ruling, result, 'Its result');
  if (typeof result === 'object' && 'deny' in result) return { denial: result.deny };

  const rule: ApprovalRule = typeof result === 'object' ? result : { scope: result === 'run' ? 'run' : 'call' };
  // It would be made anew from each call's own arguments, and so admit whatever it was given.
  if (rule.admits && typeof setting === 'function')
    throw new Error("A function cannot return `admits`. Return 'run' or 'call' by the arguments instead.");
  const single: Requirement = {
    scope: 'call',
    terms: termsOf(rule),
    expiresInMs: toMs(rule.expires ?? DEFAULT_EXPIRY),
    rule: JSON.stringify([setting, rule], (_, value) => (typeof value === 'function' ? String(value) : value)),
    shown: {
      summary: summaryOf(tool, args, run),
      description: tool.description,
      covers: ONE_CALL,
      wayBack: wayBackOf(tool, args, run),
      preview: null,
    },
  };
  if (result === 'none') return { ifDuplicate: single };
  if (rule.scope !== 'run' || (rule.admits && rule.admits(args, run) !== true))
    return { requirement: single, ifDuplicate: single };
  const covers = wholeRun(tool, rule);
  return { requirement: { ...single, scope: 'run', shown: { ...single.shown, covers } }, ifDuplicate: single };
}

export function summaryOf(tool: AnyTool, args: unknown, run: RunInfo): string {
  return String(tool.summary?.(args, run) ?? labelledFields(tool, args));
}

export function wayBackOf(tool: AnyTool, args: unknown, run: RunInfo): string | null {
  const own = typeof tool.wayBack === 'function' ? String(tool.wayBack(args, run)) : tool.wayBack;
  return own ?? (tool.undo ? '`ledgerun undo` reverses it.' : defaultWayBack[effectOf(tool)]);
}

/** What an approval of scope `run` covers, in words. */
export function wholeRun(tool: AnyTool, rule: ApprovalRule): string {
  const code = rule.admits ?? (typeof tool.approval === 'function' ? tool.approval : undefined);
  return `Every ${tool.name} call in this run: ${rule.covers ?? (code ? `arguments that this rule admits: ${code}` : 'any arguments')}`;
}

export function termsOf({ roles = [], quorum = 1, notInitiator = false }: ApprovalRule): Terms {
  return { roles: roles.toSorted(), quorum, notInitiator };
}

export function sameTerms(a: Terms, b: Terms): boolean {
  return a.quorum === b.quorum && a.notInitiator === b.notInitiator && a.roles.join() === b.roles.join();
}

function labelledFields(tool: AnyTool, args: unknown): string {
  const properties = (jsonSchemaOf(tool.input).properties ?? {}) as Record<string, { title?: string } | undefined>;
  const fields = Object.entries(pictureOf(args) ?? {})
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) => `${properties[key]?.title ?? key}: ${JSON.stringify(value)}`);
  return fields.length > 0 ? `${tool.name} (${fields.join(', ')})` : tool.name;
}
