import type { ExportVerification, Verification } from '../../core/schemas/trust.js';
import { count, paint, safe } from './text.js';

const failed = (lines: string[]): string => [`${paint('red', 'Verification failed')}.`, ...lines.map(safe)].join('\n');

export function storeVerdict({ ok, runs, events, content, unsealed, checkpoint, faults }: Verification): string {
  if (!ok)
    return failed(faults.map(({ runId, seq, problem }) => (runId ? `Event ${seq} of ${runId} ${problem}.` : problem)));
  const tail =
    unsealed > 0
      ? paint('yellow', `${count(unsealed, 'event')} not sealed yet, whose removal would not show.`)
      : 'All of it is sealed.';
  return `${paint('green', 'Verified')}: ${count(runs, 'run')}, ${count(events, 'event')}, ${count(content, 'piece')} of content.\nThe log's size is ${checkpoint?.size}. ${tail}`;
}

export function exportVerdict(result: ExportVerification): string {
  if (!result.intact)
    return failed(
      result.faults.map(({ line, runId, problem }) => `Line ${line}${runId ? `, in ${runId}` : ''}: ${problem}`),
    );
  const head = result.ok
    ? `${paint('green', 'Verified')}: ${safe(String(result.run))}, signed by ${safe(String(result.checkpoint?.origin))}.`
    : `${paint('yellow', 'Not proven')}: the file is consistent, but anyone could have made it. Add --key, with a key that you got from its operator.`;
  return `${head}\n${exportSummary(result)}`;
}

export function exportSummary({
  finished,
  exportedAt,
  runs,
  events,
  content,
  masked,
  histories,
  positions,
  withoutHistory,
}: ExportVerification): string {
  return [
    `${count(runs, 'run')}, ${count(events, 'event')}, ${count(content, 'piece')} of content, exported at ${exportedAt}.`,
    finished ? 'The run had finished.' : paint('yellow', 'It was exported midway: the run had not finished.'),
    histories > 0 && `Temporal's history agrees with the journal in ${count(positions, 'place')}.`,
    withoutHistory.length > 0 &&
      paint('yellow', `No history of ${count(withoutHistory.length, 'run')}: it was not archived yet, or is erased.`),
    masked > 0 &&
      paint('yellow', `Masked, and so not checked against the journal: ${count(masked, 'piece')} of content.`),
  ]
    .filter(Boolean)
    .join('\n');
}
