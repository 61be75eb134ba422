import type { Stats, StatsRow } from '../../core/schemas/overview.js';
import { formatMs, formatUsd } from '../../core/text/format.js';
import { dim, paint, safe, table } from './text.js';

export function statsReport({ complete, total, by }: Stats): string {
  const cells = ({
    calls,
    failures,
    retries,
    unknown,
    tokens,
    usd,
    unpriced,
    callMs,
    waitingMs,
  }: StatsRow): string[] => [
    ...[calls, failures, retries, unknown, tokens].map(String),
    formatUsd(usd) + (unpriced > 0 ? paint('yellow', ` + ${unpriced} unpriced`) : ''),
    formatMs(callMs),
    formatMs(waitingMs),
  ];
  const groups = Object.entries(by).flatMap(([dimension, rows]) =>
    rows.map((row, index) => [index === 0 ? dim(dimension) : '', safe(row.name), ...cells(row)]),
  );
  const head = ['BY', '', 'CALLS', 'FAILED', 'RETRIES', 'UNKNOWN', 'TOKENS', 'COST', 'IN CALLS', 'WAITING'].map(dim);
  return (
    table([head, ['all', '', ...cells(total)], ...groups]) +
    (complete ? '' : paint('yellow', '\nThese lack some of the journal, which is damaged or not counted yet.'))
  );
}
