import { isDeepStrictEqual } from 'node:util';
import { type Arguments, parseArguments } from '../../core/arguments.js';
import { priceOf } from '../../core/decisions/cost.js';
import { policyOf, type Requirement } from '../../core/decisions/policy.js';
import { lackedRoles, mayApprove } from '../../core/decisions/roles.js';
import { LedgerunError, messageOf } from '../../core/errors.js';
import { infoOf } from '../../core/run-info.js';
import type { EventOf } from '../../core/schemas/events.js';
import type { ApproveRequest, DenyRequest } from '../../core/schemas/requests.js';
import type { ApprovalView } from '../../core/schemas/views.js';
import { isResolved, type RunState } from '../../core/state/run.js';
import { type Marked, markedIn } from '../../core/text/marks.js';
import { MASKED } from '../../core/text/masks.js';
import { requestApproval } from '../../trail/acts/request-approval.js';
import { actorOf, type Caller } from '../../trail/identities.js';
import type { RunWriter } from '../../trail/journal/run-writer.js';
import { toolVersion } from '../../trail/versions.js';
import { type Context, lacksRole, readRun, requirePerson, writeRun } from '../context.js';
import { approvalView, type Held, hold, runOfApproval, termsOfApproval } from './views.js';

interface Edit {
  requirement: Requirement;
  nanoUsd: number;
  given: string;
  json: string;
  isUnseen: boolean;
  /** The approver edits in view of the same target. A preview of the old arguments says nothing of the new. */
  keepsSeen: boolean;
  marked: Marked[];
}

/** Journals a person's yes, and wakes the run once the quorum is met. Repeating a decision changes nothing. */
export async function approve(
  context: Context,
  id: string,
  { digest, args, reason }: ApproveRequest,
): Promise<ApprovalView> {
  const { caller } = context;
  const edit = args === undefined ? undefined : await checkEdit(context, id, args);
  return decide(context, id, digest, (run, asked) => {
    if (asked.request.initiator === caller.id && termsOfApproval(asked).notInitiator) {
      throw new LedgerunError('forbidden', `You launched this run, and ${id} needs someone else's approval.`);
    }
    if (termsOfApproval(asked).quorum > 1) requirePerson(caller, 'A vote toward a quorum');
    const hasVoted = asked.votes.some(({ actor }) => actor.id === caller.id);
    if (!edit && (asked.status === 'approved' || (asked.status === 'pending' && hasVoted))) return id;
    requirePending(asked, run.state);

    const approval = edit ? hold(run.state, replace(run, caller, asked, edit), run.now) : asked;
    const { approvalId } = approval.request.data;
    if (edit?.isUnseen) return approvalId;
    // Edited arguments can fall under a stricter rule. Then the new request waits for someone who meets it.
    const terms = termsOfApproval(approval);
    if (!mayApprove(caller, terms, asked.request.initiator) || (terms.quorum > 1 && caller.kind !== 'person'))
      return approvalId;
    record(run, caller, 'approval.approved', approval, reason);
    if (run.state.approvals.get(approvalId)?.status === 'approved') {
      run.enqueue({ kind: 'signal', name: 'approve', wake: { on: approvalId, at: run.head } });
    }
    return approvalId;
  });
}

/** One no is enough, whatever the quorum. */
export function deny(context: Context, id: string, { digest, reason }: DenyRequest): Promise<ApprovalView> {
  return decide(context, id, digest, (run, approval) => {
    if (approval.status === 'denied') return id;
    requirePending(approval, run.state);
    record(run, context.caller, 'approval.denied', approval, reason);
    run.enqueue({ kind: 'signal', name: 'deny', wake: { on: id, at: run.head } });
    return id;
  });
}

/** Takes back an approval, or one's own vote for a request that lacks its quorum. No call is admitted under it after this. */
export function withdraw(context: Context, id: string, { digest, reason }: DenyRequest): Promise<ApprovalView> {
  const { caller } = context;
  return decide(context, id, digest, (run, approval) => {
    const { status, votes, request } = approval;
    if (status === 'withdrawn') return id;
    if (status !== 'approved') requirePending(approval, run.state);
    if (status === 'pending' && !votes.some(({ actor }) => actor.id === caller.id)) {
      throw new LedgerunError('conflict', `You have not approved ${id}. To refuse it: ledgerun deny ${id}`);
    }
    const operation = request.data.scope === 'call' ? run.state.operations.get(approval.operationId ?? '') : undefined;
    if (operation?.calls.length && (isResolved(operation) || operation.status !== 'retrying')) {
      throw new LedgerunError(
        'conflict',
        `The call of ${id} has left already. To stop the run: ledgerun revoke ${run.state.id}`,
      );
    }
    record(run, caller, 'approval.withdrawn', approval, reason);
    if (status === 'approved' && !run.state.end) run.enqueue({ kind: 'signal', name: 'wake', wake: {} });
    return id;
  });
}

/** `work` returns the id of the approval to show. */
async function decide(
  context: Context,
  id: string,
  digest: string | undefined,
  work: (run: RunWriter, approval: Held) => string,
): Promise<ApprovalView> {
  const decided = await writeRun(context, await runOfApproval(context, id), (run) => {
    const approval = hold(run.state, id, run.now);
    requireDecider(context.caller, approval);
    if (digest !== undefined && digest !== approval.request.data.digest) {
      throw new LedgerunError('conflict', `The digest is not that of ${id}. Read the request again, then decide.`);
    }
    return hold(run.state, work(run, approval), run.now);
  });
  return approvalView(context, decided);
}

function requireDecider(caller: Caller, approval: Held): void {
  const { request } = approval;
  const isGranter = request.type === 'approval.granted' && request.actor.id === caller.id;
  const lacked = !isGranter && lackedRoles(caller, termsOfApproval(approval));
  if (lacked) throw lacksRole(`Deciding ${request.data.approvalId}`, lacked);
}

function record(
  run: RunWriter,
  caller: Caller,
  type: 'approval.approved' | 'approval.denied' | 'approval.withdrawn',
  { request }: Held,
  reason?: string,
): void {
  const { approvalId, digest, scope } = request.data;
  run.append(
    type,
    { approvalId, digest, scope, roles: caller.roles },
    { reason: run.storeOptional(reason) },
    actorOf(caller),
  );
}

function requirePending({ status, request: { data } }: Held, run: RunState): void {
  const id = data.approvalId;
  const why = {
    pending: undefined,
    approved: `${id} was already approved. To take that back: ledgerun withdraw ${id}`,
    denied: `${id} was already denied. The agent must ask again.`,
    withdrawn: `${id} was withdrawn. The agent must ask again.`,
    expired: `${id} expired at ${data.expiresAt}. The agent must ask again.`,
    replaced: `The arguments of ${id} were edited. See: ledgerun approvals --run ${run.id}`,
    cancelled: `${id} can no longer be decided: ${run.end ? `its run is ${run.end.status}` : 'an earlier attempt has succeeded'}.`,
  }[status];
  if (why) throw new LedgerunError('conflict', why);
}

/** Edited arguments go through the tool's schema and rule, as the model's did. */
async function checkEdit(context: Context, id: string, args: unknown): Promise<Edit> {
  const { state, ...asked } = await readRun(context, await runOfApproval(context, id), (state) => ({
    ...hold(state, id, 0),
    state,
  }));
  // First, since a rule's denial may quote the run's context.
  requireDecider(context.caller, asked);
  const { request, start } = asked;
  const { name, scope } = request.data;
  const info = infoOf(start, await context.trail.content.readOptional(start.runId, start.content.context));
  const agent = context.catalog.agents.get(start.data.agent)?.agent;
  const tool = agent && (await context.toolbox.find(agent, name, info, state));
  if (scope !== 'call' || !tool || toolVersion(tool) !== request.data.toolVersion) {
    throw new LedgerunError(
      'conflict',
      `${id} is not for one call of a tool as this server has it, so it cannot be edited. Approve or deny it.`,
    );
  }
  const given = JSON.stringify(args);
  if (given.includes(MASKED))
    throw new LedgerunError(
      'invalid',
      `The edited arguments hold ${MASKED}, which would be sent in place of the value. Reveal the request first.`,
    );
  const parsed = await parseArguments(tool, given);
  if ('problem' in parsed)
    throw new LedgerunError('invalid', `The edited arguments for ${name} are not valid. ${parsed.problem}`);
  try {
    // A rule that asks nobody about these arguments leaves the terms of the request as they were.
    const terms = termsOfApproval(asked);
    const policy = await policyOf(tool, parsed.args, info);
    if ('denial' in policy) throw new Error(policy.denial);
    const single =
      policy.ifDuplicate ??
      ((await policyOf({ ...tool, approval: 'call' }, parsed.args, info)) as { requirement: Requirement }).requirement;
    const requirement = policy.requirement ? single : { ...single, terms };
    return {
      requirement,
      nanoUsd: priceOf(tool, parsed.args, info),
      given,
      json: parsed.json,
      isUnseen: isUnseen(parsed, await context.trail.content.read(start.runId, request.content.input)),
      keepsSeen: tool.mutation !== undefined,
      marked: [given, parsed.json].flatMap((json) => markedIn(tool.input, json)),
    };
  } catch (error) {
    throw new LedgerunError('invalid', `The rule of ${name} denies the edited arguments: ${messageOf(error)}`);
  }
}

/** Whether a field differs from what the editor wrote or, where they wrote nothing, from what they were shown. */
function isUnseen({ given, json }: Arguments, shown: unknown): boolean {
  const [made, meant] = [Object(JSON.parse(json)), { ...Object(shown), ...Object(given) }];
  return Object.keys({ ...made, ...Object(given) }).some((name) => !isDeepStrictEqual(made[name], meant[name]));
}

/** Appends the request that takes the place of `asked`, and returns its id. */
function replace(
  run: RunWriter,
  caller: Caller,
  asked: Held,
  { requirement, nanoUsd, given, json, keepsSeen, marked }: Edit,
): string {
  const { approvalId, digest: _, ...data } = (asked.request as EventOf<'approval.requested'>).data;
  if (run.state.operations.get(data.operationId)?.calls.length) {
    throw new LedgerunError(
      'conflict',
      `${approvalId} is for a second attempt, which must have the arguments of the first. Deny it, and say in the reason what to send.`,
    );
  }
  const about = {
    ...data,
    nanoUsd,
    seen: keepsSeen ? data.seen : undefined,
    replaces: { approvalId, why: 'edited' as const },
  };
  const args = { input: run.storeJson(json, 'evidence'), edit: run.storeJson(given, 'evidence') };
  run.mark(marked);
  run.enqueue({ kind: 'signal', name: 'wake', wake: { on: approvalId } });
  return requestApproval(run, requirement, about, args, actorOf(caller));
}
