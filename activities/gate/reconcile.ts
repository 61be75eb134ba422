import type { Finding } from '../../core/definitions/tool.js';
import { messageOf } from '../../core/errors.js';
import { cut } from '../../core/json.js';
import { limits } from '../../core/limits.js';
import type { DataOf } from '../../core/schemas/events.js';
import { isReconciling } from '../../core/state/run.js';
import type { Journal } from '../../trail/journal/journal.js';
import type { Passage } from './passage.js';
import { scrubJson, scrubText } from './scrub.js';
import { within } from './send.js';

interface Looked {
  finding: DataOf<'reconcile.finished'>['finding'];
  json?: string;
  evidence?: string;
}

/**
 * Runs the tool's `reconcile` hook, whose start is on record. Only a find settles the operation: "not found"
 * proves nothing while a frozen worker or a slow vendor may still act.
 */
export async function reconcile(journal: Journal, passage: Passage, runEnded: AbortSignal): Promise<{ kind: 'again' }> {
  const { runId, operationId } = passage;
  const { finding, json, evidence } = await look(passage, runEnded);
  await journal.write(runId, (run) => {
    const operation = run.state.operations.get(operationId);
    if (!operation || !isReconciling(operation)) return;
    const content = {
      result: json === undefined ? undefined : run.storeJson(scrubJson(json), 'evidence'),
      evidence: run.storeOptional(evidence && cut(scrubText(evidence), limits.errorChars)),
    };
    if (json !== undefined) run.mark(passage.action.markedIn?.(json));
    run.append('reconcile.finished', { operationId, finding }, content);
  });
  return { kind: 'again' };
}

async function look({ action, operationId, callId, idempotencyKey }: Passage, runEnded: AbortSignal): Promise<Looked> {
  const abort = new AbortController();
  const context = {
    operationId,
    callId,
    idempotencyKey,
    signal: AbortSignal.any([abort.signal, runEnded]),
    setVendorRequestId: () => {},
    progress: () => {},
  };
  try {
    const seen = await within(action.timeoutMs, abort, action.reconcile?.(context) as Promise<Finding>);
    if (seen?.found === true) return { finding: 'found', json: JSON.stringify(seen.result) };
    if (seen?.found === false) return { finding: 'not_found', evidence: seen.evidence && String(seen.evidence) };
    const evidence = abort.signal.aborted ? 'The hook timed out.' : 'The hook must return { found: true | false }.';
    return { finding: 'failed', evidence };
  } catch (error) {
    return { finding: 'failed', evidence: messageOf(error) };
  }
}
