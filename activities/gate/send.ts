import { setImmediate } from 'node:timers/promises';
import { limits } from '../../core/limits.js';
import type { ErrorCategory } from '../../core/schemas/fields.js';
import type { CallContext, CallResult } from './action.js';
import type { Passage } from './passage.js';
import { scrubText } from './scrub.js';

export type TimedResult = CallResult & { durationMs: number };

/** It is the vendor's text, and goes into the journal. */
export function requestIdAsStored(id: string | undefined): string | undefined {
  return (
    id &&
    scrubText(id)
      .slice(0, limits.idChars)
      .replace(/\p{Cc}/gu, '')
      .toWellFormed()
  );
}

export function unsent(category: ErrorCategory, message: string): TimedResult {
  return { ending: 'not-executed', category, message, durationMs: 0 };
}

/** Step 4 of the gate. A call that outlasts its timeout is aborted, and whatever it still returns goes to `onLate`. */
export async function send(
  passage: Passage,
  abort: AbortController,
  onLate: (result: TimedResult) => void,
  progress: CallContext['progress'],
): Promise<TimedResult> {
  if (abort.signal.aborted) return unsent('aborted', 'The run ended before the call left.');
  const { action, operationId, callId, idempotencyKey } = passage;
  const startedAt = performance.now();
  let requestId: string | undefined;
  const setVendorRequestId: CallContext['setVendorRequestId'] = (id) => {
    if (id) requestId = String(id);
  };
  const timed = (result: CallResult): TimedResult =>
    Object.assign({}, result, {
      vendorRequestId: requestIdAsStored(requestId ?? result.vendorRequestId),
      durationMs: Math.round(performance.now() - startedAt),
    });

  const context = { operationId, callId, idempotencyKey, signal: abort.signal, setVendorRequestId, progress };
  const sending = (action.send as NonNullable<typeof action.send>)(context).then(timed);
  const result = await within(action.timeoutMs, abort, sending);
  if (result) return result;
  // A channel that is aborted before its first byte says so at once.
  const early = await Promise.race([sending, setImmediate()]);
  if (early?.ending === 'not-executed' && early.category !== 'aborted') return early;
  void sending.then(onLate);
  return timed({
    ending: 'perhaps-executed',
    category: 'timeout',
    message: `No answer within ${action.timeoutMs} ms.`,
  });
}

/** The result of `work`, or nothing once the time is up, which also aborts it. */
export async function within<T>(ms: number, abort: AbortController, work: Promise<T>): Promise<T | undefined> {
  let timer: NodeJS.Timeout | undefined;
  const timeUp = new Promise<undefined>((resolve) => {
    timer = setTimeout(() => {
      resolve(undefined);
      abort.abort(new DOMException('The call timed out.', 'TimeoutError'));
    }, ms);
  });
  try {
    return await Promise.race([work, timeUp]);
  } finally {
    clearTimeout(timer);
  }
}
