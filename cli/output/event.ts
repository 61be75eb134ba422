import type { AdminEvent } from '../../core/schemas/admin-events.js';
import type { EventView } from '../../core/schemas/views.js';
import { dim, safe } from './text.js';

const SHOWN = [
  'step',
  'name',
  'attempt',
  'outcome',
  'ending',
  'status',
  'progress',
  'total',
  'code',
  'reaction',
  'retryReason',
  'reason',
  'finding',
  'agent',
  'via',
  'limit',
  'cause',
  'owner',
  'childId',
  'fix',
  ...['run', 'purpose', 'method', 'route', 'tokenId', 'roles', 'credential', 'classes'],
  'approvalId',
  'callId',
];

/** One line for an event. `--json` has all of it. */
export function eventLine({ seq, time, type, actor, data }: EventView | AdminEvent): string {
  const values = data as Record<string, unknown>;
  const facts = SHOWN.filter((key) => values[key] != null && values[key].constructor !== Object).map(
    (key) => `${dim(`${key}=`)}${safe(String(values[key]))}`,
  );
  const by = ['agent', 'runtime'].includes(actor.kind)
    ? []
    : [`${dim('by=')}${actor.id}${actor.via ? ` via ${actor.via}` : ''}`];
  return [String(seq).padStart(4), dim(time), type.padEnd(19), ...facts, ...by].join(' ').trimEnd();
}
