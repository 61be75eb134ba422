import { formatPercent } from '../../core/text/format.js';
import type { Evaluation, Score, Trial } from '../../replay/eval/suite.js';
import { brief, count, dim, paint, safe, table } from './text.js';

export function trialLine({ case: name, runId, results }: Trial, done: number, total: number): string {
  const failed = results.filter(({ passed }) => !passed).map(({ criterion }) => criterion);
  return `${dim(`[${done}/${total}]`)} ${safe(name)} ${failed.length > 0 ? paint('red', `failed ${failed.join(', ')}`) : paint('green', 'passed')} ${dim(runId)}`;
}

export function evaluationReport({ scores, trials }: Evaluation): string {
  const row = ({ criterion, by, rate, baseline, regressed, reason, ...score }: Score): string[] => [
    safe(score.case),
    criterion + (by === 'model' ? dim(' (judged by a model)') : ''),
    paint(regressed ? 'red' : rate < 1 ? 'yellow' : 'green', formatPercent(rate)),
    baseline === null ? '' : formatPercent(baseline),
    brief(reason ?? '', 400),
  ];
  const notable = scores.filter(({ rate, baseline, by }) => rate < 1 || rate !== (baseline ?? 1) || by === 'model');
  const regressions = scores.filter(({ regressed }) => regressed).length;
  const usd = trials.reduce((sum, trial) => sum + trial.usd, 0);
  return [
    ...(notable.length > 0
      ? [table([['CASE', 'CRITERION', 'PASSED', 'BASELINE', 'WHY'].map(dim), ...notable.map(row)])]
      : []),
    `${paint(regressions > 0 ? 'red' : 'green', count(regressions, 'regression'))} in ${count(scores.length, 'score')}, from ${count(trials.length, 'run')} that cost $${usd.toFixed(4)}.`,
  ].join('\n');
}
