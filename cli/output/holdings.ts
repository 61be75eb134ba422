import type { Holdings } from '../../core/schemas/trust.js';
import { retentionLine } from './run.js';
import { count, dim, paint, safe, table } from './text.js';

export function holdingsTable({ runs }: Holdings): string {
  const rows = runs.map((run) => [
    run.id,
    run.agent,
    safe(run.purpose ?? ''),
    run.startedAt.slice(0, 10),
    `${count(run.pieces, 'piece')}, ${Math.ceil(run.bytes / 1024)} KB`,
    run.blocked ? paint('yellow', run.blocked) : retentionLine(run),
  ]);
  return rows.length > 0
    ? table([['RUN', 'AGENT', 'PURPOSE', 'STARTED', 'HELD', 'CONTENT'].map(dim), ...rows])
    : 'No run names that subject. Its id must be spelt as it was at the launch.';
}
