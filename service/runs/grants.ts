import { parseArguments } from '../../core/arguments.js';
import { DEFAULT_EXPIRY, policyOf, type Shown, settingOf, termsOf, wholeRun } from '../../core/decisions/policy.js';
import { lackedRoles } from '../../core/decisions/roles.js';
import type { ApprovalRule } from '../../core/definitions/approval.js';
import { type AnyTool, principalOf, type RunInfo } from '../../core/definitions/tool.js';
import { effectOf } from '../../core/definitions/tool-rules.js';
import { toMs } from '../../core/duration.js';
import { LedgerunError, messageOf } from '../../core/errors.js';
import type { Terms } from '../../core/schemas/fields.js';
import type { LaunchRequest } from '../../core/schemas/requests.js';
import { approvalDigest } from '../../trail/acts/request-approval.js';
import type { Listed } from '../../trail/catalog.js';
import { actorOf, type Caller } from '../../trail/identities.js';
import { newId } from '../../trail/ids.js';
import type { RunWriter } from '../../trail/journal/run-writer.js';
import { digestOfValue } from '../../trail/keys/tenant-keys.js';
import { toolVersion } from '../../trail/versions.js';
import type { Context } from '../context.js';

/** What a grant allows. With `json` that is one call with those arguments, and else the tool for the run. */
interface Cover {
  terms: Terms;
  shown: Shown;
  expiresInMs: number;
  json?: string;
}

export interface Grant extends Cover {
  tool: AnyTool;
  version: string;
  args?: string;
}

/** A grant is an approval given ahead, so it can allow only what its giver could approve alone. */
export async function checkGrants(
  { trail, caller, toolbox }: Context,
  listed: Listed,
  asked: NonNullable<LaunchRequest['grants']>,
  info: RunInfo,
): Promise<Grant[]> {
  const digest = await trail.tenantKeys.digester(caller.tenant);
  const grants: Grant[] = [];
  for (const entry of asked) {
    const {
      tool: name,
      args,
      expires,
    }: Exclude<typeof entry, string> = typeof entry === 'string' ? { tool: entry } : entry;
    const tool =
      (await toolbox.grantable(listed.agent, name, info)) ??
      invalid(name, `Agent "${listed.agent.name}" has no such tool.`);
    const cover = args === undefined ? wholeTool(tool) : await oneCall(tool, args, info);
    const lacked = lackedRoles(caller, cover.terms);
    if (lacked)
      throw new LedgerunError(
        'forbidden',
        `Granting ${name} needs the role ${lacked.join(' or ')}. Launch without the grant.`,
      );
    if (cover.terms.notInitiator || cover.terms.quorum > 1) {
      throw new LedgerunError(
        'forbidden',
        `The rule of ${name} needs someone besides the launcher. Launch without the grant.`,
      );
    }
    grants.push({
      ...cover,
      tool,
      version: toolVersion(tool),
      expiresInMs: Math.min(cover.expiresInMs, expires === undefined ? Infinity : toMs(expires)),
      args: cover.json && digestOfValue(digest, 'arguments', JSON.parse(cover.json)),
    });
  }
  return grants;
}

export function appendGrant(
  run: RunWriter,
  caller: Caller,
  { tool, version, expiresInMs, json, args, shown }: Grant,
): void {
  const data = {
    approvalId: newId('apr'),
    scope: json === undefined ? ('run' as const) : ('call' as const),
    name: tool.name,
    effect: effectOf(tool),
    toolVersion: version,
    externalPrincipal: principalOf(tool),
    expiresAt: new Date(run.now + expiresInMs).toISOString(),
    roles: caller.roles,
    args,
  };
  const content = { input: run.storeJson(json ?? 'null', 'evidence'), shown: run.store(shown) };
  run.append('approval.granted', { ...data, digest: approvalDigest(run, data, content) }, content, actorOf(caller));
}

/** Where a function decides, the gate checks the granter against what it says of each call. */
function wholeTool(tool: AnyTool): Cover {
  const setting = settingOf(tool);
  const rule: ApprovalRule = typeof setting === 'object' && !('deny' in setting) ? setting : {};
  if (setting !== 'run' && rule.scope !== 'run' && typeof setting !== 'function') {
    invalid(tool.name, 'Its rule gives no approval for a whole run. Grant one call with its exact `args`.');
  }
  const shown = {
    summary: `${tool.name}, granted at launch`,
    description: tool.description,
    covers: wholeRun(tool, rule),
    wayBack: null,
    preview: null,
  };
  return { terms: termsOf(rule), shown, expiresInMs: toMs(rule.expires ?? DEFAULT_EXPIRY) };
}

async function oneCall(tool: AnyTool, args: unknown, info: RunInfo): Promise<Cover> {
  const parsed = await parseArguments(tool, JSON.stringify(args));
  if ('problem' in parsed) return invalid(tool.name, parsed.problem);
  const policy = await policyOf(tool, parsed.args, info).catch((error: unknown) => ({ denial: messageOf(error) }));
  if ('denial' in policy) return invalid(tool.name, `Its rule denies that call: ${policy.denial}`);
  if (!policy.requirement || !policy.ifDuplicate)
    return invalid(tool.name, 'That call needs no approval. Leave the grant out.');
  return { ...policy.ifDuplicate, json: parsed.json };
}

function invalid(tool: string, why: string): never {
  throw new LedgerunError('invalid', `The grant of ${tool} is not valid. ${why}`);
}
