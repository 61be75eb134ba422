import type { Shown } from '../../core/decisions/policy.js';
import { lackedRoles } from '../../core/decisions/roles.js';
import { LedgerunError } from '../../core/errors.js';
import type { EventOf } from '../../core/schemas/events.js';
import type { Terms } from '../../core/schemas/fields.js';
import type { ApprovalsQuery } from '../../core/schemas/requests.js';
import type { ApprovalPage, ApprovalView } from '../../core/schemas/views.js';
import { type Approval, type RunState, rootOf } from '../../core/state/run.js';
import { inDollars } from '../../core/state/summary.js';
import { Viewer } from '../access/viewer.js';
import { type Context, hasLaunched, readRun, readTree, runOf, scopeOf } from '../context.js';
import { type Doubts, describeDoubts, doubtsOf } from '../evidence/doubts.js';
import { processOf } from '../runs/views.js';

/** An approval at one moment. */
export type Held = Approval & Pick<RunState, 'start'> & { rootId: string; doubts?: Doubts };

const ASKED_AGAIN = {
  changed: 'The tool, its account, its price or its rule changed after',
  duplicate: 'The same write has been made since',
  target: 'The target changed, or an edit named another, after',
  edited: "Check every value: the tool's schema was applied anew when an approver edited",
};

export async function getApproval(context: Context, id: string): Promise<ApprovalView> {
  const held = await withDoubts(context, await runOfApproval(context, id), id);
  return concerns(context, held) ? approvalView(context, held) : noSuchApproval(id);
}

export async function listApprovals(context: Context, query: ApprovalsQuery): Promise<ApprovalPage> {
  const { items, next } = await context.trail.queries.approvals(scopeOf(context), query);
  const all = await Promise.all(items.map(({ id, runId }) => withDoubts(context, runId, id)));
  // One may have been decided between the two reads.
  const listed = all.filter((held) => (!query.status || held.status === query.status) && concerns(context, held));
  return { approvals: await Promise.all(listed.map((held) => approvalView(context, held))), next };
}

function mayDecide({ caller }: Context, approval: Approval): boolean {
  return !lackedRoles(caller, termsOfApproval(approval));
}

function concerns(context: Context, held: Held): boolean {
  return context.reach !== 'decisions' || mayDecide(context, held) || hasLaunched(context.caller, held);
}

export async function runOfApproval(context: Context, id: string): Promise<string> {
  return (await runOf(context, 'approvals', id)) ?? noSuchApproval(id);
}

export function hold(run: RunState, id: string, now: number): Held {
  const approval = run.approvals.get(id) ?? noSuchApproval(id);
  const status = approval.status === 'pending' && now >= approval.expiresAt ? 'expired' : approval.status;
  return { ...approval, status, start: run.start, rootId: rootOf(run) };
}

async function withDoubts(context: Context, runId: string, id: string): Promise<Held> {
  const held = await readRun(context, runId, (run): Held => {
    const one = hold(run, id, Date.now());
    const isAlone = one.rootId === runId && run.children.size === 0;
    return one.status === 'pending' && isAlone ? { ...one, doubts: doubtsOf([run]) } : one;
  });
  return held.status !== 'pending' || held.doubts
    ? held
    : { ...held, doubts: await readTree(context, held.rootId, doubtsOf) };
}

export function termsOfApproval({ request }: Approval): Terms {
  return request.type === 'approval.requested' ? request.data.terms : { roles: [], quorum: 1, notInitiator: false };
}

function noSuchApproval(id: string): never {
  throw new LedgerunError('not_found', `There is no approval ${id}. \`ledgerun approvals\` lists them.`);
}

export async function approvalView(context: Context, held: Held): Promise<ApprovalView> {
  const { identities } = context.trail;
  const viewer = await Viewer.of(context, held.request.runId, mayDecide(context, held));
  const shown = await viewer.value<Shown>(held.request.content.shown);
  const { request, status, votes, start } = held;
  const { runId, data } = request;
  const asked: Partial<EventOf<'approval.requested'>['data']> =
    request.type === 'approval.requested' ? request.data : {};
  const granted = request.type === 'approval.granted' ? [request] : [];
  const decision = held.decision ?? granted[0];
  const reason = await viewer.value<string>(held.decision?.content.reason);
  return {
    id: data.approvalId,
    runId,
    rootId: held.rootId,
    agent: start.data.agent,
    initiator: await identities.name(start.actor),
    work: request.work,
    process: await processOf(viewer),
    operationId: held.operationId ?? null,
    status,
    tool: data.name,
    toolVersion: data.toolVersion,
    effect: data.effect,
    externalPrincipal: data.externalPrincipal,
    args: await viewer.value(request.content.input),
    ...(typeof shown === 'string'
      ? { summary: shown, description: shown, covers: shown, wayBack: null, preview: null }
      : (shown as Shown)),
    ...(await describeDoubts(context, mayDecide(context, held), held.doubts)),
    masked: viewer.hasMasked,
    spent: asked.spent ? inDollars(asked.spent) : null,
    usd: inDollars({ nanoUsd: asked.nanoUsd ?? undefined }).usd ?? null,
    earlier: asked.earlier ?? null,
    ...termsOfApproval(held),
    approvedBy: await Promise.all([...granted, ...votes].map(({ actor }) => identities.name(actor))),
    scope: data.scope,
    digest: data.digest,
    askedAgain: asked.replaces ? `${ASKED_AGAIN[asked.replaces.why]} request ${asked.replaces.approvalId}.` : null,
    requestedAt: request.time,
    expiresAt: data.expiresAt,
    decision: decision ? { by: await identities.name(decision.actor), at: decision.time, reason } : null,
  };
}
