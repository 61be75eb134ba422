import { setTimeout } from 'node:timers/promises';
import { healthOf } from '../../core/decisions/breaker.js';
import { overrunOf } from '../../core/decisions/cost.js';
import { contradicts, judge, type RetryPolicy } from '../../core/decisions/outcome.js';
import { messageOf } from '../../core/errors.js';
import { cut } from '../../core/json.js';
import { limits } from '../../core/limits.js';
import type { Log } from '../../core/log.js';
import type { DataOf, EventOf } from '../../core/schemas/events.js';
import type { Ids } from '../../core/schemas/fields.js';
import { type Call, callOf, type Operation } from '../../core/state/run.js';
import { appendDivergence } from '../../trail/acts/restore.js';
import type { Retention } from '../../trail/content.js';
import type { Journal } from '../../trail/journal/journal.js';
import type { RunWriter } from '../../trail/journal/run-writer.js';
import type { Transaction } from '../../trail/journal/transaction.js';
import { outlast } from '../../trail/store/outage.js';
import type { CallContext } from './action.js';
import { type AfterCall, agentOf, echoOf, fromRecord, type Passage, retentionOf } from './passage.js';
import { scrubJson, scrubText } from './scrub.js';
import type { TimedResult } from './send.js';
import { locksOf, reportToBreaker, sharingOf } from './sharing.js';

const CLOSING_MS = 10_000;
const PROGRESS_MS = 5000;

/** Step 5 of the gate. A result is the only proof of what a call did, so it is held until the store has it. */
export class Recorder {
  private readonly closing = new AbortController();
  private readonly unawaited = new Set<Promise<void>>();

  constructor(
    private readonly journal: Journal,
    private readonly log: Log,
  ) {}

  record(passage: Passage, result: TimedResult): Promise<AfterCall> {
    return this.persist(passage, result, (run, isKnown) => {
      // The call was admitted, so a journal without it has lost events.
      if (!isKnown) appendDivergence(run, { callId: passage.callId });
      return fromRecord(run, passage) ?? { kind: 'again' };
    });
  }

  /** For a result that nobody waits for. */
  recordLater(passage: Passage, result: TimedResult): void {
    const { runId, callId } = passage;
    const recording = this.persist(passage, result, () => {})
      .catch((error: unknown) => this.log.error({ runId, callId }, `A result was not recorded. ${messageOf(error)}`))
      .finally(() => this.unawaited.delete(recording));
    this.unawaited.add(recording);
  }

  /** Journals a call's progress now and then. Losing one of these loses nothing. */
  progressOf({ runId, operationId, callId }: Passage): CallContext['progress'] {
    let nextAt = 0;
    return ({ progress, total }) => {
      if (Date.now() < nextAt || !Number.isFinite(progress)) return;
      nextAt = Date.now() + PROGRESS_MS;
      const data = { operationId, callId, progress, total: Number.isFinite(total) ? total : undefined };
      const append = (run: RunWriter): void => {
        if (!callOf(run.state, data)?.finished) run.append('call.progressed', data, {}, agentOf(run.state));
      };
      this.journal.write(runId, append).catch(() => {});
    };
  }

  /** Gives the results that nobody waits for a last chance. */
  async close(): Promise<void> {
    await Promise.race([Promise.all(this.unawaited), setTimeout(CLOSING_MS, undefined, { ref: false })]);
    this.closing.abort();
  }

  private async persist<T>(
    passage: Passage,
    result: TimedResult,
    then: (run: RunWriter, isKnown: boolean) => T,
  ): Promise<T> {
    const { runId, callId, tenant, action } = passage;
    const scope = { runs: [runId], locks: locksOf(tenant, sharingOf(passage), result.ending !== 'succeeded') };
    const succeeded = result.ending === 'succeeded';
    const notes = {
      echo: echoOf(passage, succeeded ? result : { message: result.message }),
      ids: succeeded ? action.idsIn?.(scrubJson(result.json)) : undefined,
    };
    const work = async (transaction: Transaction): Promise<T> => {
      const run = transaction.run(runId);
      const call = callOf(run.state, passage);
      if (call && result.json && !run.state.erased.has('evidence')) run.mark(action.markedIn?.(result.json));
      if (call) await appendResult(transaction, run, call, result, action.retry, notes);
      return then(run, call !== undefined);
    };
    return outlast(() => this.journal.transact(scope, work), {
      signal: this.closing.signal,
      onOutage: ({ message }) => this.log.warn({ runId, callId }, `Holding a result. ${message}`),
    });
  }
}

/** Closes a call, or adds a late result to one that was closed in doubt. A result that adds nothing is dropped. */
export async function appendResult(
  transaction: Transaction,
  run: RunWriter,
  call: Call,
  result: TimedResult,
  policy: RetryPolicy,
  { echo, ids }: { echo?: string; ids?: Ids } = {},
): Promise<void> {
  const { prepared, finished } = call;
  const isNews = finished?.ending === 'perhaps-executed' && !call.late && result.ending !== 'perhaps-executed';
  if (finished && !isNews) return;

  const operation = run.state.operations.get(prepared.operationId) as Operation;
  const isOpen = !finished && (await reportToBreaker(transaction, run, prepared, result));
  // A tool's attempts stay bounded, since its doubt must reach a person. A model has nothing to do but wait.
  const outage =
    (isOpen &&
      operation.kind === 'model' &&
      result.ending !== 'rejected' &&
      ['failing', 'limited'].includes(healthOf(result))) ||
    undefined;
  const judgement = judge(
    run.state,
    operation,
    call,
    result.ending === 'succeeded' ? result : { ...result, outage },
    policy,
    Math.random(),
  );
  const data = {
    operationId: operation.operationId,
    callId: prepared.callId,
    ending: result.ending,
    durationMs: result.durationMs,
    vendorRequestId: result.vendorRequestId ?? null,
    error: errorOf(result),
    usage: result.usage,
    ids,
    unseen: result.unseen,
    cut: (operation.kind === 'tool' && isLong(result.json)) || undefined,
    ...judgement,
  };
  // A late result can come after an erasure. How it ended must still be known, or the write could be repeated.
  const retention = retentionOf(operation);
  const content = run.state.erased.has(retention) ? {} : storeResult(run, result, retention);
  if (finished) {
    run.append('call.late', { ...data, contradicts: contradicts(operation, judgement) }, content, agentOf(run.state));
    if (judgement.reaction !== 'none')
      run.enqueue({ kind: 'signal', name: 'wake', wake: { on: operation.operationId } });
  } else {
    const cost = result.cost ?? (result.ending === 'not-executed' ? { tokens: 0, nanoUsd: 0 } : prepared.reserved);
    const bill = { cost, rate: result.rate, overrun: overrunOf(cost, prepared.reserved) };
    run.append('call.finished', { outage, echo, ...data, ...bill }, content, agentOf(run.state));
  }
  if (run.state.erased.size > 0) return;
  for (const draft of result.drafts ?? []) draft(run, { operationId: data.operationId, callId: data.callId });
}

function storeResult(run: RunWriter, result: TimedResult, retention: Retention): EventOf<'call.late'>['content'] {
  const problem = result.ending === 'succeeded' ? result.flaw : result.message;
  return {
    badRecord: run.storeOptional(result.problem && cut(scrubText(result.problem), limits.errorChars)),
    result: result.json === undefined ? undefined : run.storeJson(scrubJson(result.json), retention),
    error: problem === undefined ? undefined : run.store(cut(scrubText(problem), limits.errorChars), retention),
  };
}

function isLong(json = ''): boolean {
  return (
    json.length > limits.modelResultChars &&
    (!json.startsWith('"') || JSON.parse(json).length > limits.modelResultChars)
  );
}

function errorOf(result: TimedResult): DataOf<'call.finished'>['error'] {
  if (result.ending !== 'succeeded') return { category: result.category ?? 'unexpected', status: result.status };
  return result.flaw === undefined ? undefined : { category: 'schema' };
}
