import type { TrajectoryStep } from '../../core/definitions/criteria.js';
import { isSame } from '../../core/report/pairs.js';
import type { Message } from '../../core/schemas/messages.js';
import type { Moment, Pair, RunDiff } from '../../core/schemas/replay.js';
import { formatMs } from '../../core/text/format.js';
import type { Replayed } from '../../replay/replay.js';
import { brief, count, dim, fields, paint, safe, safeLines, table } from './text.js';

const indented = (text: string): string => safeLines(text).replace(/^/gm, '    ');
const json = (value: unknown, width = 160): string => brief(JSON.stringify(value) ?? '', width);

export function replayLine({ runId, status, steps, histories, step, message, diff }: Replayed): string {
  const verdict =
    status === 'same'
      ? `${paint('green', 'same')} ${dim(`${count(steps, 'step')}, ${histories} of Temporal's histories`)}`
      : paint(status === 'differs' ? 'red' : 'yellow', step ? `differs at step ${step}` : status);
  const lines = indented(diff)
    .split('\n')
    .map((line) => (/^ {4}[+-]/.test(line) ? paint(line[4] === '+' ? 'green' : 'red', line) : line));
  return [`${safe(runId)} ${verdict}${message && `: ${safe(message)}`}`, ...(diff ? lines : [])].join('\n');
}

export function replayTotals(runs: Replayed[]): string {
  const of = (status: Replayed['status']): number => runs.filter((run) => run.status === status).length;
  const partly = runs.filter(({ status, message }) => status === 'same' && message).length;
  return `${count(runs.length, 'run')}: ${of('same')} the same${partly > 0 ? ` (${partly} by their history alone)` : ''}, ${of('differs')} different, ${of('skipped')} skipped.`;
}

export function momentReport({
  runId,
  step,
  at,
  operation,
  prompt,
  budget,
  usage,
  approvals,
  artifacts,
}: Moment): string {
  const head = `${runId} at step ${step}: ${safe(operation.name)} ${json(operation.args, 2000)}`.trimEnd();
  const state = fields({
    time: at,
    spent: Object.entries(budget)
      .flatMap(([name, limit]) =>
        limit === undefined
          ? []
          : [
              name === 'timeMs'
                ? `${formatMs(Number(usage[name]))} of ${formatMs(Number(limit))}`
                : `${usage[name]} of ${limit} ${name}`,
            ],
      )
      .join(', '),
    approvals: approvals.map(({ id, tool, status }) => `${tool} ${status} (${id})`).join(', '),
    artifacts: artifacts
      .map(({ name, number, sha256 }) => `${safe(name)}@${number} ${sha256?.slice(0, 12) ?? 'removed'}`)
      .join(', '),
  });
  if (!prompt) return `${head}\n${state}`;
  const { model, instructions, tools = [], messages, ...settings } = prompt;
  const sent = fields({
    model: `${safe(model)} ${json(settings, 2000)}`,
    tools: safe(tools.map(({ name }) => name).join(', ')),
  });
  const part = (one: Message['content'][number]): string =>
    typeof one !== 'string' && one.type === 'text' ? String(one.text) : JSON.stringify(one);
  const said = messages.map(
    ({ role, content }) =>
      `${dim(role)}\n${indented(typeof content === 'string' ? content : content.map(part).join('\n'))}`,
  );
  return [
    head,
    state,
    sent,
    '',
    ...(instructions ? [`${dim('instructions')}\n${indented(instructions)}`] : []),
    ...said,
  ].join('\n');
}

export function diffReport({ a, b, partsAt, pairs }: RunDiff): string {
  const first = pairs[partsAt ?? -1];
  const lines = pairs.flatMap((pair, index) => {
    if (!isSame(pair)) return pairLines(pair);
    if (index > 0 && isSame(pairs[index - 1] as Pair)) return [];
    const next = pairs.findIndex((other, at) => at > index && !isSame(other));
    return [dim(`  ${count((next < 0 ? pairs.length : next) - index, 'step')} alike`)];
  });
  const row = (label: string, show: (run: RunDiff['a']) => string): string[] => [dim(label), show(a), show(b)];
  const totals = table([
    row('', ({ runId }) => runId),
    row('status', ({ status }) => status),
    row('steps', ({ usage }) => String(usage.steps)),
    row('tokens', ({ usage }) => String(usage.tokens)),
    row('cost', ({ usage }) => `$${usage.usd.toFixed(4)}`),
    row('time', ({ usage }) => formatMs(usage.timeMs)),
  ]);
  const ends = (['input', 'output', 'error'] as const).flatMap((name) =>
    JSON.stringify(a[name]) === JSON.stringify(b[name])
      ? []
      : [dim(name), paint('red', `- ${json(a[name], 600)}`), paint('green', `+ ${json(b[name], 600)}`)],
  );
  return [
    first ? `They part at step ${(first.a ?? first.b)?.step}.` : 'Their steps are alike.',
    ...lines,
    '',
    totals,
    ...ends,
  ].join('\n');
}

function pairLines({ a, b, changed }: Pair): string[] {
  const mark = ({ played }: TrajectoryStep): string =>
    played && played !== 'recorded' ? ` [${played.replace('_', ' ')}]` : '';
  const title = (one: TrajectoryStep): string =>
    `${one.step} ${safe(one.name)} ${json(one.kind === 'model' ? one.result || undefined : one.args)}`.trimEnd() +
    mark(one);
  if (!a || !b) return [paint(a ? 'red' : 'green', `${a ? '-' : '+'} ${title((a ?? b) as TrajectoryStep)}`)];
  const details = changed.flatMap((field) => {
    const [from = '', to = ''] = [a[field], b[field]].map((value) => JSON.stringify(value) ?? 'none');
    // Long values often begin alike.
    const start = Math.max(0, from.split('').findIndex((char, index) => char !== to[index]) - 60);
    const cutTo = (text: string): string => (start > 0 ? '…' : '') + brief(text.slice(start).toWellFormed(), 200);
    return [paint('red', `    ${field} - ${cutTo(from)}`), paint('green', `    ${field} + ${cutTo(to)}`)];
  });
  return [
    paint('yellow', `~ ${a.step === b.step ? '' : `${a.step} → `}${b.step} ${safe(b.name)}${mark(b)}`),
    ...details,
  ];
}
