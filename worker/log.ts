import pino from 'pino';
import { LedgerunError } from '../core/errors.js';
import type { Log } from '../core/log.js';
import type { Changes } from '../trail/journal/run-writer.js';

const ROUTINE = new Set([
  'call.prepared',
  'call.finished',
  'call.progressed',
  'request.prepared',
  'request.finished',
  'operation.delivered',
  'values.marked',
  'history.archived',
]);

/** JSON lines on standard error, which leaves standard output to commands. */
export function createLog(standardLevel: string): Log {
  const level = process.env.LEDGERUN_LOG_LEVEL?.toLowerCase() || standardLevel;
  if (level !== 'silent' && !(level in pino.levels.values)) {
    throw new LedgerunError('setup', `LEDGERUN_LOG_LEVEL is "${level}". Use debug, info, warn, error or silent.`);
  }
  return pino({ level }, pino.destination(2));
}

/** One line for each event, with its ids. */
export function logEvents(log: Log, { events }: Changes): void {
  for (const { event } of events) {
    const { operationId, callId, approvalId, outcome, contradicts } = event.data as Record<string, unknown>;
    const alarming = contradicts || event.type === 'signal.refused' || event.type === 'journal.diverged';
    const level = alarming ? 'warn' : ROUTINE.has(event.type) && outcome !== 'unknown' ? 'debug' : 'info';
    log[level]({ runId: event.runId, seq: event.seq, operationId, callId, approvalId, outcome }, event.type);
  }
}
