import { LedgerunError } from '../../core/errors.js';
import type { Attribution, CallPage, CallsQuery, SentView, WhoPage, WhoQuery } from '../../core/schemas/gateway.js';
import { type Call, callOf, type Operation, type RunState } from '../../core/state/run.js';
import { summarize } from '../../core/state/summary.js';
import type { FoundCall } from '../../trail/queries/calls.js';
import { Viewer } from '../access/viewer.js';
import { hold } from '../approvals/views.js';
import { type Context, readRun, scopeOf } from '../context.js';
import { processOf } from '../runs/views.js';

export async function listCalls(context: Context, query: CallsQuery): Promise<CallPage> {
  const { items, next } = await context.trail.calls.list(scopeOf(context), query);
  return {
    calls: await Promise.all(items.map((found) => readRun(context, found.runId, (run) => sentView(run, found)))),
    next,
  };
}

/** Walks from an id that a vendor knows to the call, and on to who is answerable for it. */
export async function who(context: Context, query: WhoQuery): Promise<WhoPage> {
  const id = query.id.trim().replace(/^"(.*)"$/, '$1');
  const { items, next } = await context.trail.calls.find(scopeOf(context), { ...query, id });
  if (items.length === 0 && !query.after) {
    const why = 'It was made outside the gateway, its answer was lost, or its tool lists no such field in `ids`.';
    throw new LedgerunError(
      'not_found',
      `No call is known by ${JSON.stringify(id)}. ${why} Try the request's idempotency key or X-Action-Call.`,
    );
  }
  return { matches: await Promise.all(items.map((found) => attribute(context, found))), next };
}

async function attribute(context: Context, found: FoundCall & Pick<Attribution, 'foundBy'>): Promise<Attribution> {
  const { identities } = context.trail;
  const { call, summary, start, approval } = await readRun(context, found.runId, (run) => {
    const call = sentView(run, found);
    const approvalId = call.callId && callOf(run, { ...call, callId: call.callId })?.prepared.approvalId;
    return {
      call,
      summary: summarize(run),
      start: run.start,
      approval: approvalId ? hold(run, approvalId, Date.now()) : undefined,
    };
  });
  const initiator = await identities.name(summary.initiator);
  const approvers = approval?.request.type === 'approval.granted' ? [approval.request] : (approval?.votes ?? []);
  const gaps: [Attribution['missing'][number]['link'], unknown, string][] = [
    ['externalPrincipal', !call.externalPrincipal, 'The tool names no credential or account.'],
    [
      'vendorRequestId',
      !call.vendorRequestId && (call.status || call.ending !== 'not-executed'),
      'No id came back from the vendor.',
    ],
    [
      'outcome',
      !call.ending || call.operationStatus === 'unknown',
      call.ending ? 'Nobody has settled it.' : 'No end is recorded.',
    ],
    ['work', !summary.work, 'The run was launched without a work reference.'],
    ['initiator', initiator.name === initiator.id, 'The store no longer has their name.'],
  ];
  return {
    foundBy: found.foundBy,
    call,
    run: { ...summary, initiator },
    process: await processOf(await Viewer.of(context, start.runId)),
    workSuppliedBy: start.data.workSuppliedBy
      ? await identities.name({ kind: start.actor.kind, id: start.data.workSuppliedBy })
      : null,
    approval: approval
      ? {
          id: approval.request.data.approvalId,
          scope: approval.request.data.scope,
          status: approval.status,
          approvedBy: await Promise.all(approvers.map(({ actor }) => identities.name(actor))),
        }
      : null,
    missing: gaps.flatMap(([link, lacks, why]) => (lacks ? [{ link, why }] : [])),
  };
}

function sentView(run: RunState, { id, operationId }: FoundCall): SentView {
  const operation = run.operations.get(operationId) as Operation | undefined;
  const request = run.requests.get(`rq_${id}`);
  const call = callOf(run, { operationId, callId: `call_${id}` });
  if (!request && !call)
    throw new LedgerunError('tampered', `The list of calls has one that ${run.id} lacks. Run \`ledgerun verify\`.`);
  const { prepared, startedAt } = request ?? (call as Call);
  const end = request ? request.finished : (call?.late ?? call?.finished);
  const isRead = request ? !request.prepared.isWrite : operation?.effect === 'read';
  return {
    id: request?.prepared.requestId ?? `call_${id}`,
    callId: prepared.callId,
    operationId,
    runId: run.id,
    name: operation?.name ?? '(preview)',
    effect: isRead ? 'read' : (operation as Operation).effect,
    at: new Date(startedAt).toISOString(),
    externalPrincipal: prepared.externalPrincipal,
    target: prepared.target ?? null,
    ids: { ...prepared.ids, ...(call?.late ?? call?.finished)?.ids },
    idempotencyKey: isRead ? null : (prepared.idempotencyKey ?? null),
    vendorRequestId: end?.vendorRequestId ?? call?.finished?.vendorRequestId ?? null,
    retries: request?.prepared.retriesRequestId ?? call?.prepared.retriesCallId ?? null,
    ending: end?.ending ?? null,
    status: request?.finished?.status ?? (call?.late ?? call?.finished)?.error?.status ?? null,
    operationStatus: operation?.status ?? 'waiting',
    hasRequests: call?.requests !== undefined,
  };
}
