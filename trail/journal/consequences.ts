import { leftGaps } from '../../core/evidence/gaps.js';
import type { JournalEvent } from '../../core/schemas/events.js';
import { isHolder, shared, sharedCharges } from '../../core/state/charges.js';
import { type Call, callOf, isResolved, type Operation, type RunState, rootOf, waitsOf } from '../../core/state/run.js';
import { pausedByTenant } from '../acts/accounts.js';
import { unblock } from '../acts/gaps.js';
import { leaveQueue } from '../acts/queues.js';
import { revoke } from '../acts/revoke.js';
import { RUNTIME, type RunWriter } from './run-writer.js';
import type { Transaction } from './transaction.js';

const DECIDES = new Set(['call.finished', 'call.late', 'operation.settled']);
const CLOSES_GAPS = new Set([
  'exception.granted',
  'operation.settled',
  'call.late',
  'reconcile.finished',
  'child.finished',
]);

/**
 * What an event means beyond its own run, done in the same commit: it moves shared meters, frees what others
 * wait for, ends descendants, and tells a parent what its child waits for.
 */
export async function consequencesOf(transaction: Transaction, event: JournalEvent): Promise<void> {
  const run = transaction.run(event.runId);
  const { state } = run;
  for (const [account, change] of sharedCharges(state, event)) await transaction.shared.charge(account, change);
  if (event.type === 'call.finished') {
    const call = callOf(state, event.data) as Call;
    if (isHolder(call)) transaction.shared.letGo(call.prepared.callId);
    for (const queue of freedBy(state, call)) await transaction.shared.release(queue, 'first');
  }
  const operation = 'operationId' in event.data ? state.operations.get(event.data.operationId ?? '') : undefined;
  const write = operation?.calls[0]?.prepared.write;
  if (write) transaction.writes.touch(write);
  if (operation && endsWait(operation)) transaction.shared.releaseAtEnd(shared.write(operation.operationId));
  // The undo's workflow does so too, unless it has ended or gone on first.
  if (state.start.data.undoes && write && isResolved(operation) && DECIDES.has(event.type))
    run.enqueue({ kind: 'undone', operationId: operation.operationId });
  const mayBlock = state.start.data.critical || (state.children.size > 0 && event.type !== 'child.finished');
  if (mayBlock && closesGaps(event)) await unblock(transaction, transaction.run(rootOf(state)));
  if (event.type === 'run.resumed' || (event === state.end?.event && state.pause))
    await transaction.shared.forget(pausedByTenant(event.tenant), state.id);
  if (event === state.end?.event) await afterEnd(transaction, run, event);
  const [parent] = state.start.data.ancestors;
  if (parent) tellParent(transaction.run(parent), state, event);
}

function closesGaps({ type, data }: JournalEvent): boolean {
  return type === 'child.waiting' ? data.gaps?.length === 0 : CLOSES_GAPS.has(type);
}

/** The queues in which someone may wait for what this call held. */
function freedBy(run: RunState, { prepared }: Call): string[] {
  const { ancestors } = run.start.data;
  const mayBeWaitedFor = run.children.size > 0 || [...run.unresolved].some(({ queued }) => queued);
  return [
    ...(mayBeWaitedFor ? [run.id, ...ancestors] : ancestors).map(shared.tree),
    ...(prepared.metered ? [shared.tenant(run.start.tenant)] : []),
    ...(prepared.credential?.capped ? [shared.credential(prepared.credential.key)] : []),
    ...(prepared.mutates ? [shared.target(prepared.mutates)] : []),
  ];
}

/** Whether a write has reached a state that the same write, waiting behind it, must hear of. */
function endsWait(operation: Operation): boolean {
  return operation.calls[0]?.prepared.write !== undefined && (isResolved(operation) || operation.status === 'unknown');
}

async function afterEnd(transaction: Transaction, run: RunWriter, event: JournalEvent): Promise<void> {
  for (const operation of run.state.operations.values()) {
    const { status, queued, operationId } = operation;
    if (status !== 'abandoned' && status !== 'unknown') continue;
    if (endsWait(operation)) transaction.shared.releaseAtEnd(shared.write(operationId));
    if (queued) await leaveQueue(transaction, run, queued.queue);
  }
  const actor = event.type === 'run.revoked' ? event.actor : RUNTIME;
  for (const child of await transaction.children(run)) await revoke(transaction, child, 'parent', actor);
}

function tellParent(parent: RunWriter, run: RunState, event: JournalEvent): void {
  const known = parent.state.children.get(run.id);
  if (!known) return;
  // A late result or a settlement changes these after the child's end, and the parent's own parent must hear that too.
  const left = leftGaps(run);
  const gaps = left.join() !== (known.gaps ?? []).join() && { gaps: left };
  if (parent.state.end && !gaps) return;
  const waits = { ...waitsOf(run), ended: run.end !== undefined, ...gaps };
  // Each new request is passed up, so that whoever follows the root hears of it.
  const asks =
    event.type === 'approval.requested' ||
    (event.type === 'child.waiting' && event.data.waitingFor.includes('approval'));
  if (
    asks ||
    gaps ||
    waits.ended !== known.ended ||
    waits.needsPerson !== known.needsPerson ||
    waits.waitingFor.join() !== known.waitingFor.join()
  ) {
    parent.append('child.waiting', { childId: run.id, ...waits }, {});
  }
  if (event === run.end?.event && !parent.state.end)
    parent.enqueue({ kind: 'signal', name: 'wake', wake: { on: known.operationId } });
}
