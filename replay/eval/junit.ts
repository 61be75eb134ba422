import { formatPercent } from '../../core/text/format.js';
import { safe } from '../../core/text/visible.js';
import type { Evaluation, Score } from './suite.js';

const attribute = (text: string): string =>
  safe(text.toWellFormed()).replace(/[<>&"\ufffe\uffff]/g, (char) => (char > '~' ? '' : `&#${char.charCodeAt(0)};`));

/** A suite for each case, and a test for each criterion. A failure that the baseline has too counts as skipped. */
export function junitOf({ scores, trials }: Evaluation): string {
  const counts = (some: Score[]): string =>
    `tests="${some.length}" failures="${some.filter(({ regressed }) => regressed).length}" skipped="${some.filter(({ regressed, rate }) => !regressed && rate < 1).length}"`;
  const test = ({ criterion, by, rate, regressed, reason, ...score }: Score): string => {
    const message = attribute(
      `${formatPercent(rate)} passed${regressed ? '' : ', no fewer than in the baseline'}. ${reason}`,
    );
    const name = criterion + (by === 'model' ? ' (judged by a model)' : '');
    return `    <testcase classname="${attribute(score.case)}" name="${name}">${rate < 1 ? `<${regressed ? 'failure' : 'skipped'} message="${message}"/>` : ''}</testcase>`;
  };
  const suites = [...Map.groupBy(scores, (score) => score.case)].flatMap(([name, own]) => {
    const seconds = trials.reduce((sum, trial) => sum + (trial.case === name ? trial.timeMs : 0), 0) / 1000;
    return [
      `  <testsuite name="${attribute(name)}" ${counts(own)} time="${seconds}">`,
      ...own.map(test),
      '  </testsuite>',
    ];
  });
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    `<testsuites name="ledgerun" ${counts(scores)}>`,
    ...suites,
    '</testsuites>',
    '',
  ].join('\n');
}
