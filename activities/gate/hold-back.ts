import { type Decision, recheckMs, type Surroundings } from '../../core/decisions/admission.js';
import { type Account, spentOf, TENANT } from '../../core/decisions/budget.js';
import { messageOf } from '../../core/errors.js';
import { cut } from '../../core/json.js';
import { limits } from '../../core/limits.js';
import { WAKE_ON_RESUME } from '../../core/protocol.js';
import { type Operation, rootOf } from '../../core/state/run.js';
import { pausedByTenant } from '../../trail/acts/accounts.js';
import { requestApproval } from '../../trail/acts/request-approval.js';
import type { RunWriter } from '../../trail/journal/run-writer.js';
import type { Transaction } from '../../trail/journal/transaction.js';
import type { Preview } from './action.js';
import { agentOf, echoOf, factsOf, inputOf, type Next, type Passage, retentionOf } from './passage.js';
import { scrubJson, scrubText } from './scrub.js';
import { within } from './send.js';

type Of<Kind> = Extract<Decision, { kind: Kind }>;

/** Appends every decision but an admission. Returns nothing if that changes the answer. */
export async function holdBack(
  transaction: Transaction,
  run: RunWriter,
  passage: Passage,
  around: Surroundings,
  decision: Exclude<Decision, { kind: 'admit' }>,
): Promise<Next | undefined> {
  const facts = factsOf(passage);
  switch (decision.kind) {
    case 'wait':
      if (isPausedByTenant(run))
        await transaction.shared.join(pausedByTenant(passage.tenant), passage.runId, WAKE_ON_RESUME, run.now);
      return { ...decision, at: run.head };
    case 'queue':
      return queue(transaction, run, passage, decision);
    case 'ask':
      return ask(run, passage, around, decision);
    case 'deny':
      deny(run, passage, decision);
      break;
    case 'join': {
      const { approvalId } = decision.approval.request.data;
      run.append('approval.joined', { ...facts, approvalId }, inputOf(run, passage, 'evidence'), agentOf(run.state));
      break;
    }
    case 'reuse': {
      const json = passage.earlier?.result;
      run.mark(json === undefined ? [] : passage.action.markedIn?.(json));
      const content = {
        ...inputOf(run, passage),
        result: json === undefined ? undefined : run.storeJson(json, 'evidence'),
      };
      run.append(
        'operation.reused',
        { ...facts, from: decision.from, echo: echoOf(passage, { json: json ?? '' }) },
        content,
      );
      break;
    }
    case 'pause': {
      const { owner } = decision.shortfall;
      // An ancestor's budget is raised at that ancestor, so it shows the pause too.
      const paused = owner === TENANT ? [run] : [run, transaction.run(owner)];
      for (const one of paused)
        if (!one.state.pause) one.append('budget.reached', { ...decision.shortfall, next: facts.name }, {});
      break;
    }
    case 'trip': {
      const { cause, name, operations } = decision.streak;
      run.append('breaker.tripped', { cause, name, operations: operations.map(({ operationId }) => operationId) }, {});
      break;
    }
    case 'block':
      run.append('gaps.blocked', { gaps: decision.gaps, next: facts.name }, {});
      break;
    case 'resume':
      run.append('run.resumed', { budget: run.state.budget }, {});
      run.enqueue({ kind: 'signal', name: 'wake', wake: { on: WAKE_ON_RESUME } });
  }
  return undefined;
}

function isPausedByTenant({ state: { pause } }: RunWriter): boolean {
  return pause?.type === 'budget.reached' && pause.data.owner === TENANT;
}

async function queue(
  transaction: Transaction,
  run: RunWriter,
  passage: Passage,
  { cause, queue }: Of<'queue'>,
): Promise<Next> {
  const { operationId, runId } = passage;
  const before = run.state.operations.get(operationId)?.queued;
  if (before?.cause !== cause || before.queue !== queue)
    run.append('call.queued', { ...factsOf(passage), cause, queue }, inputOf(run, passage), agentOf(run.state));
  const { queued, seq } = run.state.operations.get(operationId) as Required<Operation>;
  await transaction.shared.join(queue, runId, operationId, queued.since, seq);
  return {
    kind: 'wait',
    on: operationId,
    forMs: cause === 'write_unknown' ? undefined : recheckMs(queued.since, run.now),
    at: run.head,
  };
}

function deny(run: RunWriter, passage: Passage, { reason, message, approval }: Of<'deny'>): void {
  const approvalId = approval?.request.data.approvalId;
  if (approvalId && approval?.status === 'pending') run.append('approval.expired', { approvalId }, {});
  const content = { ...inputOf(run, passage), error: run.store(message, retentionOf(passage.action.facts)) };
  run.append(
    'call.denied',
    {
      ...factsOf(passage),
      reason,
      approvalId,
      echo: reason === 'cancelled' ? undefined : echoOf(passage, { message }),
    },
    content,
    agentOf(run.state),
  );
}

function ask(
  run: RunWriter,
  passage: Passage,
  around: Surroundings,
  { requirement, replaces }: Of<'ask'>,
): Next | undefined {
  const { action, operationId, preview } = passage;
  if (action.preview && !preview) {
    // A preview may read from the vendor, so it too is on record before it leaves.
    run.append('preview.started', { operationId, name: action.facts.name }, {});
    return { kind: 'inquire', inquire: async () => ({ preview: await look(passage) }) };
  }
  // The earlier write is looked up only before the first call, and must be shown also when that met a changed target.
  const { calls, approval: { request } = {} } = run.state.operations.get(operationId) ?? {};
  const root = around.accounts.find(({ owner }) => owner === rootOf(run.state)) as Account;
  const about = {
    ...factsOf(passage),
    toolVersion: action.versions.tool as string,
    externalPrincipal: action.externalPrincipal,
    spent: spentOf(root.meter),
    nanoUsd: action.reserve.nanoUsd,
    earlier:
      around.earlier?.ref ??
      (calls?.length && request?.type === 'approval.requested' ? request.data.earlier : undefined),
    replaces,
    seen: preview?.seen,
  };
  const shown = { ...requirement.shown, preview: preview?.value ?? null };
  requestApproval(run, { ...requirement, shown }, about, inputOf(run, passage, 'evidence'), agentOf(run.state));
  return undefined;
}

/** A preview that fails says so to the approver, who can still decide. */
async function look({ action, operationId }: Passage): Promise<Partial<Preview>> {
  const abort = new AbortController();
  try {
    const { value, seen } =
      (await within(action.timeoutMs, abort, action.preview?.(operationId, abort.signal) as Promise<Preview>)) ?? {};
    if (abort.signal.aborted) return { value: 'The preview timed out.' };
    const json = scrubJson(JSON.stringify(value ?? null));
    if (json.length <= limits.previewChars) return { seen, value: JSON.parse(json) };
    return { seen, value: cut(typeof value === 'string' ? JSON.parse(json) : json, limits.previewChars) };
  } catch (error) {
    return { value: cut(scrubText(`The preview failed: ${messageOf(error)}`), limits.errorChars) };
  }
}
