import type { Shown } from '../core/decisions/policy.js';
import { LedgerunError } from '../core/errors.js';
import type { ApprovalsQuery, DenyRequest } from '../core/schemas/requests.js';
import type { ApprovalPage, ApprovalView } from '../core/schemas/views.js';
import type { Approval, RunState } from '../core/state/run.js';
import { actorOf } from '../trail/identities.js';
import { type Context, readRun, writeRun } from './context.js';

type Held = Approval & Pick<RunState, 'start'>;

export async function getApproval(context: Context, id: string): Promise<ApprovalView> {
  return view(context, await readRun(context, await runOf(context, id), (run) => hold(run, id, Date.now())));
}

export async function listApprovals(context: Context, query: ApprovalsQuery): Promise<ApprovalPage> {
  const { items, next } = await context.trail.queries.approvals(context.caller.tenant, query);
  const all = await Promise.all(
    items.map(async ({ id, runId }) =>
      view(context, await readRun(context, runId, (run) => hold(run, id, Date.now()))),
    ),
  );
  // One may have been decided between the two reads.
  return { approvals: all.filter(({ status }) => !query.status || status === query.status), next };
}

/** Journals a person's decision, and then wakes the run. Repeating a decision changes nothing. */
export async function decideApproval(
  context: Context,
  id: string,
  name: 'approve' | 'deny',
  { digest, reason }: DenyRequest,
): Promise<ApprovalView> {
  const wanted = name === 'approve' ? 'approved' : 'denied';
  const decided = await writeRun(context, await runOf(context, id), (run) => {
    const approval = hold(run.state, id, run.now);
    const { scope, digest: expected } = approval.request.data;
    if (digest !== undefined && digest !== expected) {
      throw new LedgerunError('conflict', `The digest is not that of ${id}. Read the request again, then decide.`);
    }
    if (approval.status === wanted) return approval;
    if (approval.status !== 'pending') throw new LedgerunError('conflict', tooLate(id, approval, run.state));

    const data = { approvalId: id, digest: expected, scope };
    run.append(`approval.${wanted}`, data, { reason: run.storeOptional(reason) }, actorOf(context.caller));
    run.enqueue({ kind: 'signal', name, wake: { on: id, at: run.head } });
    return hold(run.state, id, run.now);
  });
  return view(context, decided);
}

function tooLate(id: string, { status, request }: Approval, run: RunState): string {
  if (status === 'cancelled') return `${id} can no longer be decided: its run is ${run.end?.status}.`;
  if (status === 'expired') return `${id} expired at ${request.data.expiresAt}. The agent must ask again.`;
  const fix = status === 'approved' ? `To stop the run: ledgerun revoke ${run.id}` : 'The agent must ask again.';
  return `${id} was already ${status}. ${fix}`;
}

async function runOf({ trail, caller }: Context, id: string): Promise<string> {
  return (await trail.queries.runOf('approvals', caller.tenant, id)) ?? noSuchApproval(id);
}

function hold(run: RunState, id: string, now: number): Held {
  const approval = run.approvals.get(id) ?? noSuchApproval(id);
  const status = approval.status === 'pending' && now >= approval.expiresAt ? 'expired' : approval.status;
  return { ...approval, status, start: run.start };
}

function noSuchApproval(id: string): never {
  throw new LedgerunError('not_found', `There is no approval ${id}. \`ledgerun approvals\` lists them.`);
}

async function view({ trail }: Context, { request, status, decision, start }: Held): Promise<ApprovalView> {
  const { content, identities } = trail;
  const { runId, data } = request;
  return {
    id: data.approvalId,
    runId,
    agent: start.data.agent,
    initiator: await identities.name(start.actor),
    work: request.work,
    operationId: data.operationId,
    status,
    tool: data.name,
    toolVersion: data.toolVersion,
    effect: data.effect,
    externalPrincipal: data.externalPrincipal,
    args: await content.read(runId, request.content.input),
    ...(await content.read<Shown>(runId, request.content.shown)),
    scope: data.scope,
    digest: data.digest,
    askedAgain: data.replaces ? `The tool, its account or its rule changed after ${data.replaces} was made.` : null,
    requestedAt: request.time,
    expiresAt: data.expiresAt,
    decision: decision
      ? {
          by: await identities.name(decision.actor),
          at: decision.time,
          reason: (await content.readOptional<string>(runId, decision.content.reason)) ?? null,
        }
      : null,
  };
}
