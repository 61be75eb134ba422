import { setTimeout } from 'node:timers/promises';
import { LedgerunError, messageOf } from '../../core/errors.js';
import type { Database } from './database.js';

const FIRST_RETRY_MS = 50;
const MAX_RETRY_MS = 2000;

export class Outage extends LedgerunError {
  constructor({ name }: Database, cause: unknown) {
    super('unavailable', `The journal in ${name} is not available: ${messageOf(cause)}. Try again shortly.`, { cause });
  }
}

/** A query that failed is an outage, which callers wait out. Any other error stays as it is. */
export function asOutage(database: Database, error: unknown): unknown {
  return database.raised(error) ? new Outage(database, error) : error;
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
      if (!(error instanceof Outage)) throw error;
      if (delayMs === FIRST_RETRY_MS) onOutage?.(error);
      await setTimeout(delayMs, undefined, { signal });
    }
  }
}
