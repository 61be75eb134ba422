import type { Shown } from '../core/decisions/policy.js';
import { LedgerunError } from '../core/errors.js';
import type { EventOf } from '../core/schemas/events.js';
import type { Terms } from '../core/schemas/fields.js';
import type { ApprovalsQuery } from '../core/schemas/requests.js';
import type { ApprovalPage, ApprovalView } from '../core/schemas/views.js';
import { type Approval, type RunState, rootOf } from '../core/state/run.js';
import { inDollars } from '../core/state/summary.js';
import { type Context, readRun } from './context.js';
import { type Doubts, describeDoubts, doubtsOf } from './evidence/doubts.js';
import { processOf } from './runs.js';

/** An approval at one moment. */
export type Held = Approval & Pick<RunState, 'start'> & { rootId: string; doubts?: Doubts };

const ASKED_AGAIN = {
  changed: 'The tool, its account or its rule changed after',
  duplicate: 'The same write has been made since',
  target: 'The target changed after',
  edited: 'An approver edited the arguments of',
};

export async function getApproval(context: Context, id: string): Promise<ApprovalView> {
  return approvalView(
    context,
    await readRun(context, await runOfApproval(context, id), (run) => withDoubts(run, hold(run, id, Date.now()))),
  );
}

export async function listApprovals(context: Context, query: ApprovalsQuery): Promise<ApprovalPage> {
  const { items, next } = await context.trail.queries.approvals(context.caller.tenant, query);
  const all = await Promise.all(
    items.map(async ({ id, runId }) =>
      approvalView(context, await readRun(context, runId, (run) => withDoubts(run, hold(run, id, Date.now())))),
    ),
  );
  // One may have been decided between the two reads.
  return { approvals: all.filter(({ status }) => !query.status || status === query.status), next };
}

export async function runOfApproval({ trail, caller }: Context, id: string): Promise<string> {
  return (await trail.queries.runOf('approvals', caller.tenant, id)) ?? noSuchApproval(id);
}

export function hold(run: RunState, id: string, now: number): Held {
  const approval = run.approvals.get(id) ?? noSuchApproval(id);
  const status = approval.status === 'pending' && now >= approval.expiresAt ? 'expired' : approval.status;
  return { ...approval, status, start: run.start, rootId: rootOf(run) };
}

function withDoubts(run: RunState, held: Held): Held {
  return held.status === 'pending' ? { ...held, doubts: doubtsOf(run) } : held;
}

export function termsOfApproval({ request }: Approval): Terms {
  return request.type === 'approval.requested' ? request.data.terms : { roles: [], quorum: 1, notInitiator: false };
}

function noSuchApproval(id: string): never {
  throw new LedgerunError('not_found', `There is no approval ${id}. \`ledgerun approvals\` lists them.`);
}

export async function approvalView(context: Context, held: Held): Promise<ApprovalView> {
  const { content, identities } = context.trail;
  const { request, status, votes, start } = held;
  const { runId, data } = request;
  const asked: Partial<EventOf<'approval.requested'>['data']> =
    request.type === 'approval.requested' ? request.data : {};
  const granted = request.type === 'approval.granted' ? [request] : [];
  const decision = held.decision ?? granted[0];
  const reason = await content.readOptional<string>(runId, held.decision?.content.reason);
  return {
    id: data.approvalId,
    runId,
    rootId: held.rootId,
    agent: start.data.agent,
    initiator: await identities.name(start.actor),
    work: request.work,
    process: await processOf(context, start),
    operationId: held.operationId ?? null,
    status,
    tool: data.name,
    toolVersion: data.toolVersion,
    effect: data.effect,
    externalPrincipal: data.externalPrincipal,
    args: await content.read(runId, request.content.input),
    ...(await content.read<Shown>(runId, request.content.shown)),
    ...(await describeDoubts(context, held.doubts)),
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
    decision: decision
      ? { by: await identities.name(decision.actor), at: decision.time, reason: reason ?? null }
      : null,
  };
}
