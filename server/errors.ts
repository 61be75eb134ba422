import { isLedgerunError, LedgerunError } from '../core/errors.js';
import { Outage } from '../trail/store/outage.js';

/** What anyone may be told. Where the store is, and what else went wrong, is for the log. */
export function forCaller(error: unknown): LedgerunError {
  if (error instanceof Outage)
    return new LedgerunError('unavailable', 'The journal is not available. Try again shortly.');
  return isLedgerunError(error) ? error : new LedgerunError('internal', "See the server's log.");
}
