import { type Decision, decide } from '../../core/decisions/admission.js';
import { WAKE_ON_RESUME } from '../../core/protocol.js';
import type { ContentRef } from '../../core/schemas/events.js';
import { holds } from '../../core/state/run.js';
import type { Retention } from '../../trail/content.js';
import { newId } from '../../trail/ids.js';
import type { Journal } from '../../trail/journal/journal.js';
import type { RunWriter } from '../../trail/journal/run-writer.js';
import { canonical, sha256 } from '../../trail/keys/crypto.js';
import type { Storable } from './action.js';
import { agentOf, factsOf, fromRecord, type Next, type Passage, retentionOf } from './passage.js';

type Of<Kind> = Extract<Decision, { kind: Kind }>;

/** Step 3 of the gate: decides on the locked, current state, and appends what it decided. */
export function admit(journal: Journal, passage: Passage): Promise<Next> {
  return journal.write(passage.runId, (run): Next => {
    if (!holds(run.state, passage.at)) return { kind: 'again' };
    const operation = run.state.operations.get(passage.operationId);
    // This very admission, committed by a transaction that seemed to fail.
    const last = operation?.calls.at(-1);
    if (last?.prepared.callId === passage.callId && !last.finished) return { kind: 'send' };
    // The action must carry the arguments on record, which another worker may have written meanwhile.
    if (operation?.input.digest !== passage.basis) return { kind: 'again' };

    for (;;) {
      const next = fromRecord(run, passage) ?? act(run, passage);
      if (next) return next;
    }
  });
}

/** Returns nothing if what it appended changes the answer. */
function act(run: RunWriter, passage: Passage): Next | undefined {
  const decision = decide(run.state, { ...passage.action, facts: factsOf(passage) }, run.now);
  switch (decision.kind) {
    case 'admit':
      prepare(run, passage, decision);
      return { kind: 'send' };
    case 'wait':
      return { ...decision, at: run.head };
    case 'pause':
      run.append('budget.reached', { ...decision.shortfall, next: passage.action.facts.name }, {});
      return { kind: 'wait', on: WAKE_ON_RESUME, at: run.head };
    case 'deny':
      deny(run, passage, decision);
      return undefined;
    case 'ask':
      ask(run, passage, decision);
      return undefined;
    case 'join': {
      const data = { ...factsOf(passage), approvalId: decision.approval.request.data.approvalId };
      run.append('approval.joined', data, { input: stored(run, passage.action.input, 'evidence') }, agentOf(run.state));
      return undefined;
    }
  }
}

function prepare(run: RunWriter, passage: Passage, { approval }: Of<'admit'>): void {
  const { action, callId, idempotencyKey, leaseId, operationId } = passage;
  const { idempotent, externalPrincipal, versions, timeoutMs } = action;
  const calls = run.state.operations.get(operationId)?.calls ?? [];
  const previous = calls.at(-1);
  const retention = retentionOf(action.facts);
  run.append(
    'call.prepared',
    {
      ...factsOf(passage),
      callId,
      attempt: calls.length + 1,
      idempotencyKey,
      idempotent,
      externalPrincipal,
      retriesCallId: previous?.prepared.callId,
      retryReason: previous?.finished?.error?.category,
      approvalId: approval?.request.data.approvalId ?? null,
      versions,
      leaseId,
      timeoutMs,
    },
    {
      input: stored(run, action.input, retention),
      setup: action.setup ? stored(run, action.setup, retention) : undefined,
    },
    agentOf(run.state),
  );
}

function deny(run: RunWriter, passage: Passage, { reason, message, approval }: Of<'deny'>): void {
  const approvalId = approval?.request.data.approvalId;
  if (approvalId && approval?.status === 'pending') run.append('approval.expired', { approvalId }, {});
  const retention = retentionOf(passage.action.facts);
  const content = { input: stored(run, passage.action.input, retention), error: run.store(message, retention) };
  run.append('call.denied', { ...factsOf(passage), reason, approvalId }, content, agentOf(run.state));
}

function ask(run: RunWriter, passage: Passage, { requirement, replaces }: Of<'ask'>): void {
  const { input, versions, externalPrincipal } = passage.action;
  const content = { input: stored(run, input, 'evidence'), shown: run.store(requirement.shown) };
  const request = {
    ...factsOf(passage),
    approvalId: newId('apr'),
    scope: requirement.scope,
    expiresAt: new Date(run.now + requirement.expiresInMs).toISOString(),
    toolVersion: versions.tool as string,
    externalPrincipal,
    rule: requirement.rule,
    replaces: replaces?.request.data.approvalId,
  };
  const digest = sha256(canonical({ runId: run.state.id, request, content }));
  run.append('approval.requested', { ...request, digest }, content, agentOf(run.state));
}

function stored(run: RunWriter, content: Storable, retention: Retention): ContentRef {
  return typeof content === 'string' ? run.storeJson(content, retention) : content;
}
