import { setTimeout } from 'node:timers/promises';
import { isLedgerunError, LedgerunError, messageOf } from '../../core/errors.js';
import type { Database } from './database.js';

const FIRST_RETRY_MS = 50;
const MAX_RETRY_MS = 2000;

export function unavailable({ name }: Database, error: unknown): LedgerunError {
  const message = `The journal in ${name} is not available: ${messageOf(error)}. Try again shortly.`;
  return new LedgerunError('unavailable', message, { cause: error });
}

/** A query that failed is an outage, which callers wait out. Any other error stays as it is. */
export function asOutage(database: Database, error: unknown): unknown {
  return database.raised(error) ? unavailable(database, error) : error;
}

/** Tries `work` until the store is back. */
export async function outlast<T>(
  work: () => Promise<T>,
  { signal, onOutage }: { signal?: AbortSignal; onOutage?(error: LedgerunError): void } = {},
): Promise<T> {
  for (let delayMs = FIRST_RETRY_MS; ; delayMs = Math.min(2 * delayMs, MAX_RETRY_MS)) {
    try {
      return await work();
    } catch (error) {
      if (!isLedgerunError(error) || error.code !== 'unavailable') throw error;
      if (delayMs === FIRST_RETRY_MS) onOutage?.(error);
      await setTimeout(delayMs, undefined, { signal });
    }
  }
}
