import { setTimeout } from 'node:timers/promises';
import { contradicts, judge, type RetryPolicy } from '../../core/decisions/outcome.js';
import { isLedgerunError, messageOf } from '../../core/errors.js';
import { cut } from '../../core/json.js';
import { limits } from '../../core/limits.js';
import type { Log } from '../../core/log.js';
import type { DataOf } from '../../core/schemas/events.js';
import type { Call, Operation } from '../../core/state/run.js';
import type { Journal } from '../../trail/journal/journal.js';
import type { RunWriter } from '../../trail/journal/run-writer.js';
import { appendDivergence } from './diverge.js';
import { agentOf, fromRecord, type Next, type Passage, retentionOf } from './passage.js';
import { scrubJson, scrubText } from './scrub.js';
import type { TimedResult } from './send.js';

const FIRST_RETRY_MS = 50;
const MAX_RETRY_MS = 2000;

/** Step 5 of the gate. A result is the only proof of what a call did, so it is held until the store has it. */
export class Recorder {
  private readonly closing = new AbortController();

  constructor(
    private readonly journal: Journal,
    private readonly log: Log,
  ) {}

  record(passage: Passage, result: TimedResult): Promise<Exclude<Next, { kind: 'send' }>> {
    return this.persist(passage, (run) => {
      // The call was admitted, so a journal without it has lost events.
      if (!recordIfOpen(run, passage, result)) appendDivergence(run, { callId: passage.callId });
      return fromRecord(run, passage) ?? { kind: 'again' };
    });
  }

  /** For a result that nobody waits for. */
  recordLater(passage: Passage, result: TimedResult): void {
    this.persist(passage, (run) => recordIfOpen(run, passage, result)).catch((error: unknown) => {
      this.log.error(
        { runId: passage.runId, callId: passage.callId },
        `A result was not recorded. ${messageOf(error)}`,
      );
    });
  }

  close(): void {
    this.closing.abort();
  }

  private async persist<T>({ runId, callId }: Passage, work: (run: RunWriter) => T): Promise<T> {
    for (let delayMs = FIRST_RETRY_MS; ; delayMs = Math.min(2 * delayMs, MAX_RETRY_MS)) {
      try {
        return await this.journal.write(runId, work);
      } catch (error) {
        if (!isLedgerunError(error) || error.code !== 'unavailable') throw error;
        if (delayMs === FIRST_RETRY_MS) this.log.warn({ runId, callId }, `Holding a result. ${error.message}`);
        await setTimeout(delayMs, undefined, { signal: this.closing.signal });
      }
    }
  }
}

/** False if the journal does not know the call. */
function recordIfOpen(run: RunWriter, { operationId, callId, action }: Passage, result: TimedResult): boolean {
  const operation = run.state.operations.get(operationId);
  const call = operation?.calls.find(({ prepared }) => prepared.callId === callId);
  if (operation && call) appendResult(run, operation, call, result, action.retry);
  return call !== undefined;
}

/** Closes a call, or adds a late result to one that was closed in doubt. A result that adds nothing is dropped. */
export function appendResult(
  run: RunWriter,
  operation: Operation,
  call: Call,
  result: TimedResult,
  policy: RetryPolicy,
): void {
  const isNews = call.finished?.ending === 'perhaps-executed' && !call.late && result.ending !== 'perhaps-executed';
  if (call.finished && !isNews) return;

  const judgement = judge(run.state, operation, call, result, policy, Math.random());
  const succeeded = result.ending === 'succeeded';
  const problem = succeeded ? result.flaw : result.message;
  const data: DataOf<'call.finished'> = {
    operationId: operation.operationId,
    callId: call.prepared.callId,
    ...judgement,
    ending: result.ending,
    durationMs: result.durationMs,
    vendorRequestId: result.vendorRequestId ?? null,
    error: errorOf(result),
    usage: result.usage,
  };
  const retention = retentionOf(operation);
  const content = {
    result: succeeded ? run.storeJson(scrubJson(result.json), retention) : undefined,
    error: problem === undefined ? undefined : run.store(cut(scrubText(problem), limits.errorChars), retention),
  };
  if (!call.finished) {
    run.append('call.finished', data, content, agentOf(run.state));
    return;
  }

  run.append('call.late', { ...data, contradicts: contradicts(operation, judgement) }, content, agentOf(run.state));
  if (judgement.reaction !== 'none') run.enqueue({ kind: 'signal', name: 'wake', wake: { on: operation.operationId } });
}

function errorOf(result: TimedResult): DataOf<'call.finished'>['error'] {
  if (result.ending !== 'succeeded') return { category: result.category ?? 'unexpected', status: result.status };
  return result.flaw === undefined ? undefined : { category: 'schema' };
}
