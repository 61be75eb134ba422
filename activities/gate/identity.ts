import type { Attempt } from '../../core/protocol.js';
import { asUuid } from '../../trail/ids.js';
import type { Run } from '../../trail/journal/run-cache.js';
import { hmac } from '../../trail/keys/crypto.js';
import type { Intent } from './action.js';

export type End = { json: string } | { message: string };

export interface Identity {
  tenant: string;
  operationId: string;
  idempotencyKey: string;
  /** The same for the same error of a tool, and for the same result of the same call. */
  echo(name: string, end: End): string;
}

/** Step 1 of the gate. The digests are keyed by the run, so they tell nobody what the arguments were. */
export function identify({ keys, state }: Run, { step, occurrence }: Attempt, { key }: Intent): Identity {
  // Taken now, since a late result can come after the run's keys are erased.
  const secret = keys.evidence.digest;
  const digest = (purpose: string, text: string): string => hmac(secret, purpose, text);
  const place = `${occurrence === undefined ? step : `#${occurrence}`}\n${key}`;
  return {
    tenant: state.start.tenant,
    operationId: `op_${digest('operation', place).slice(0, 26)}`,
    idempotencyKey: asUuid(digest('idempotency', place)),
    echo: (name, end) => digest('echo', 'json' in end ? `${key}\n${end.json}` : `${name}\n${end.message}`).slice(0, 16),
  };
}
