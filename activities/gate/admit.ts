import { type Decision, decide, type Surroundings } from '../../core/decisions/admission.js';
import { withProbe } from '../../core/decisions/breaker.js';
import { isHolder } from '../../core/state/charges.js';
import { type Call, callOf, holds } from '../../core/state/run.js';
import { fingerprintsOf } from '../../trail/journal/earlier-writes.js';
import type { RunWriter } from '../../trail/journal/run-writer.js';
import type { Transaction } from '../../trail/journal/transaction.js';
import type { Trail } from '../../trail/trail.js';
import { holdBack } from './hold-back.js';
import { agentOf, factsOf, fromRecord, type Next, type Passage, retentionOf, stored } from './passage.js';
import { locksOf, sharingOf } from './sharing.js';
import { survey } from './survey.js';

/** Step 3 of the gate: decides on the locked, current state, and appends what it decided. */
export function admit(trail: Trail, passage: Passage): Promise<Next> {
  const { runId, operationId, tenant, earlier, action } = passage;
  const scope = {
    runs: earlier ? [runId, earlier.ref.runId] : [runId],
    locks: locksOf(tenant, sharingOf(passage)),
    fingerprints: fingerprintsOf(action.write),
  };
  return trail.journal.transact(scope, async (transaction): Promise<Next> => {
    const run = transaction.run(runId);
    if (!holds(run.state, passage.at)) return { kind: 'again' };
    const operation = run.state.operations.get(operationId);
    // This very admission, committed by a transaction that seemed to fail.
    const last = operation?.calls.at(-1);
    if (last?.prepared.callId === passage.callId && !last.finished) return { kind: 'send' };
    // The action must carry the arguments on record, which someone else may have written meanwhile.
    if (operation?.input.digest !== passage.basis) return { kind: 'again' };

    const queued = operation?.queued;
    let next: Next | undefined;
    while (!next) next = fromRecord(run, passage) ?? (await act(trail, transaction, run, passage));
    if (!operation && run.state.operations.has(operationId)) run.mark(action.marked);
    const stays =
      next.kind === 'inquire' ||
      (next.kind === 'wait' && next.on === operationId && operation?.queued?.queue === queued?.queue);
    if (queued && !stays) {
      await transaction.shared.leave(queued.queue, runId, operationId);
      // Whoever leaves a queue wakes the next, unless it took the slot that the next waits for.
      if (next.kind !== 'send' || queued.cause === 'reservation')
        await transaction.shared.release(queued.queue, 'first');
    }
    return next;
  });
}

/** Returns nothing if what it appended changes the answer. */
async function act(
  trail: Trail,
  transaction: Transaction,
  run: RunWriter,
  passage: Passage,
): Promise<Next | undefined> {
  const { action, operationId } = passage;
  // Arguments that are yet to be stored are not those that anyone has approved.
  const basis = typeof action.input === 'string' ? undefined : passage.basis;
  if (run.state.operations.get(operationId)?.child) return action.delegate?.(transaction, run, passage);
  const around = await survey(trail, transaction, run.state, passage);
  if ('kind' in around) return around;
  const decision = decide(run.state, Object.assign({}, action, { facts: factsOf(passage), basis }), around, run.now);
  if (decision.kind !== 'admit') return holdBack(transaction, run, passage, around, decision);
  if (action.delegate) return action.delegate(transaction, run, passage);
  prepare(transaction, run, passage, around, decision);
  return { kind: 'send' };
}

function prepare(
  transaction: Transaction,
  run: RunWriter,
  passage: Passage,
  { breaker }: Surroundings,
  { approval }: Decision & { kind: 'admit' },
): void {
  const { action, callId, idempotencyKey, leaseId, operationId } = passage;
  const { idempotent, externalPrincipal, versions, timeoutMs, write, given, setup, trimmed } = action;
  const calls = run.state.operations.get(operationId)?.calls ?? [];
  const previous = calls.at(-1);
  const retention = retentionOf(action.facts);
  if (breaker?.state?.open) transaction.shared.set(breaker.queue, withProbe(breaker.state, callId, timeoutMs, run.now));
  run.append(
    'call.prepared',
    {
      callId,
      attempt: calls.length + 1,
      idempotencyKey,
      idempotent,
      externalPrincipal,
      task: run.state.evidence.task,
      target: action.target,
      ids: action.ids,
      retriesCallId: previous?.prepared.callId,
      retryReason: previous?.finished?.error?.category,
      approvalId: approval?.request.data.approvalId ?? null,
      terms: approval?.request.type === 'approval.granted' ? action.requirement?.terms : undefined,
      versions,
      leaseId,
      timeoutMs,
      reserved: action.reserve,
      write: write && {
        fingerprint: write.fingerprint,
        asGiven: write.asGiven,
        context: write.context,
        args: action.argsDigest as string,
      },
      ...factsOf(passage),
      ...sharingOf(passage),
    },
    {
      input: stored(run, action.input, retention),
      given: given && !previous ? stored(run, given, retention) : undefined,
      setup: setup ? stored(run, setup, retention) : undefined,
      trimmed: trimmed ? stored(run, trimmed, retention) : undefined,
    },
    agentOf(run.state),
  );
  if (!isHolder(callOf(run.state, passage) as Call)) return;
  const ids = { call_id: callId, run_id: passage.runId, operation_id: operationId, lease_id: leaseId };
  transaction.shared.hold(Object.assign(ids, { retry: JSON.stringify(action.retry) }));
}
