import { hasRole } from '../../core/decisions/roles.js';
import { ownTools } from '../../core/definitions/agent.js';
import { LedgerunError } from '../../core/errors.js';
import { limits } from '../../core/limits.js';
import type { ContentRef } from '../../core/schemas/fields.js';
import type { OperationsQuery, SettleRequest, WritesQuery } from '../../core/schemas/requests.js';
import type { OperationPage, OperationView } from '../../core/schemas/views.js';
import type { Call, Operation, RunState } from '../../core/state/run.js';
import { inDollars } from '../../core/state/summary.js';
import { markedIn } from '../../core/text/marks.js';
import { actorOf } from '../../trail/identities.js';
import { Viewer } from '../access/viewer.js';
import { type Context, readRun, runOf, scopeOf, writeRun } from '../context.js';

/** A run's operations, in the order in which they began. */
export async function listOperations(context: Context, runId: string, query: OperationsQuery): Promise<OperationPage> {
  const { page, more } = await readRun(context, runId, (run) => {
    const all = query.id ? [operationOf(run, query.id)] : [...run.operations.values()];
    const start = query.after === undefined ? 0 : all.indexOf(operationOf(run, query.after)) + 1;
    return { page: all.slice(start, start + query.limit).map(copy), more: start + query.limit < all.length };
  });
  return { operations: await views(context, runId, page), next: more ? (page.at(-1) as Operation).operationId : null };
}

/** Writes across runs, such as all whose outcome is unknown. */
export async function listWrites(context: Context, query: WritesQuery): Promise<OperationPage> {
  const { items, next } = await context.trail.queries.writes(scopeOf(context), query);
  const all = await Promise.all(
    items.map(async ({ id, runId }) =>
      views(context, runId, [await readRun(context, runId, (run) => copy(operationOf(run, id)))]),
    ),
  );
  return { operations: all.flat().filter(({ status }) => !query.status || status === query.status), next };
}

/** A person says how a write with an unknown outcome ended. That stays possible after the run has ended. */
export async function settle(context: Context, id: string, request: SettleRequest): Promise<OperationView> {
  const { outcome, result, reason } = request;
  if (outcome === 'failed' && result !== undefined) {
    throw new LedgerunError('invalid', 'A failed write has no result. Put what you saw in `reason`.');
  }
  const runId = (await runOf(context, 'writes', id)) ?? noSuchOperation(id);
  const settled = await writeRun(context, runId, (run) => {
    const operation = operationOf(run.state, id);
    if (operation.status === 'unknown') {
      const content = { result: run.storeOptional(result), reason: run.store(reason) };
      const { agent } = context.catalog.agents.get(run.state.start.data.agent) ?? {};
      const tool = agent && ownTools(agent).find(({ name }) => name === operation.name);
      run.mark(markedIn(tool?.output, JSON.stringify(result ?? null)));
      run.append('operation.settled', { operationId: id, outcome }, content, actorOf(context.caller));
      if (!run.state.end) run.enqueue({ kind: 'signal', name: 'wake', wake: { on: id } });
    } else if (operation.status !== outcome || operation.settlement?.actor.id !== context.caller.id) {
      throw new LedgerunError(
        'conflict',
        `Only an unknown outcome can be settled, and ${id} is "${operation.status}".`,
      );
    }
    return copy(operation);
  });
  return (await views(context, runId, [settled]))[0] as OperationView;
}

function operationOf(run: RunState, id: string): Operation {
  return run.operations.get(id) ?? noSuchOperation(id);
}

function noSuchOperation(id: string): never {
  throw new LedgerunError('not_found', `There is no operation ${id} here. \`ledgerun settle\` lists those that wait.`);
}

function copy(operation: Operation): Operation {
  const { calls, approval, reconcile } = operation;
  return {
    ...operation,
    calls: calls.map((call) => ({ ...call })),
    approval: approval && { ...approval },
    reconcile: reconcile && { ...reconcile },
  };
}

async function views(context: Context, runId: string, operations: Operation[]): Promise<OperationView[]> {
  const { trail, caller } = context;
  const settles =
    hasRole(caller, 'settler') &&
    operations.every(({ status, settlement }) => status === 'unknown' || settlement?.actor.id === caller.id);
  const refs = operations
    .flatMap(({ input, result, error, calls, settlement, reconcile }) =>
      [input, result, error, settlement?.reason, reconcile?.evidence].concat(calls.map((call) => call.error)),
    )
    .filter((ref) => ref !== undefined);
  const found = await (await Viewer.of(context, runId, settles)).all(refs);
  const json = new Map(refs.map((ref, index) => [ref, found[index] as string]));
  const text = (ref: ContentRef | undefined): string | null => (ref ? JSON.parse(json.get(ref) as string) : null);
  const excerpt = (ref: ContentRef) => ({
    digest: ref.digest,
    bytes: ref.bytes,
    excerpt: (json.get(ref) as string).slice(0, limits.excerptChars),
  });

  const result: OperationView[] = [];
  for (const operation of operations) {
    const { operationId: id, step, kind, name, effect, status, calls, approval, reconcile, settlement } = operation;
    const decision =
      approval?.decision ?? (approval?.request.type === 'approval.granted' ? approval.request : undefined);
    const decider = decision ? await trail.identities.name(decision.actor) : null;
    result.push({
      ...{ id, runId, step, kind, name, effect, status },
      follows: operation.follows ?? null,
      idempotencyKey: calls[0]?.prepared.idempotencyKey ?? null,
      externalPrincipal: calls[0]?.prepared.externalPrincipal ?? null,
      input: excerpt(operation.input),
      result: operation.result ? excerpt(operation.result) : null,
      error: text(operation.error),
      denial: operation.denial ?? null,
      approval: approval ? { id: approval.request.data.approvalId, status: approval.status, by: decider } : null,
      reconcile: reconcile?.finding ? { finding: reconcile.finding, evidence: text(reconcile.evidence) } : null,
      settlement: settlement
        ? { by: await trail.identities.name(settlement.actor), reason: text(settlement.reason) }
        : null,
      queued: (['waiting', 'retrying'].includes(status) && operation.queued?.cause) || null,
      edited: operation.edit !== undefined,
      played: operation.played ?? null,
      reused: operation.reused ?? null,
      childId: operation.child?.runId ?? null,
      calls: calls.map((call) => callView(call, text(call.error))),
    });
  }
  return result;
}

function callView(
  { prepared, startedAt, finished, late }: Call,
  message: string | null,
): OperationView['calls'][number] {
  return {
    id: prepared.callId,
    attempt: prepared.attempt,
    startedAt: new Date(startedAt).toISOString(),
    retriesCallId: prepared.retriesCallId ?? null,
    retryReason: prepared.retryReason ?? null,
    outcome: finished?.outcome ?? null,
    ending: finished?.ending ?? null,
    durationMs: finished?.durationMs ?? null,
    vendorRequestId: late?.vendorRequestId ?? finished?.vendorRequestId ?? null,
    error: finished?.error ? { ...finished.error, message: message ?? '' } : null,
    usage: late?.usage ?? finished?.usage ?? null,
    usd: inDollars({ nanoUsd: finished?.cost.nanoUsd ?? undefined }).usd ?? null,
    late: late ? { ending: late.ending, contradicts: late.contradicts } : null,
  };
}
