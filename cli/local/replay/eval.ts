import { baseline as baselineShape } from '../../../core/schemas/cases.js';
import { readCases, readJsonFile } from '../../../replay/eval/cases.js';
import { junitOf } from '../../../replay/eval/junit.js';
import { baselineOf, evaluate, type SuiteOptions } from '../../../replay/eval/suite.js';
import { withLab } from '../../../worker/lab.js';
import { dataFolder } from '../../options.js';
import { evaluationReport, trialLine } from '../../output/evaluation.js';
import { note, print } from '../../output/text.js';
import { writeFile } from './inspect.js';
import { configToTry, type EvalOptions } from './options.js';

export async function runSuite(paths: string[], options: EvalOptions): Promise<void> {
  const cases = readCases(paths.length > 0 ? paths : ['evals']);
  const { repeat, concurrency, junit, saveBaseline } = options;
  const baseline = options.baseline === undefined ? undefined : readJsonFile(options.baseline, baselineShape);
  const onTrial: SuiteOptions['onTrial'] = (trial, done, total) => note(trialLine(trial, done, total));
  const config = await configToTry(
    options,
    cases.map(({ agent }) => agent),
  );
  const evaluation = await withLab(config, dataFolder(options), ({ service }) =>
    evaluate(service, cases, { repeat, concurrency, baseline, onTrial }),
  );
  process.exitCode = Number(!evaluation.ok);
  print(options, evaluation, evaluationReport);
  if (junit) writeFile(junit, junitOf(evaluation));
  // Else a second try in CI would pass.
  if (saveBaseline && baseline && !evaluation.ok)
    note(`${saveBaseline} was not written. To accept the regression, leave out --baseline.`);
  else if (saveBaseline) writeFile(saveBaseline, `${JSON.stringify(baselineOf(evaluation), null, 2)}\n`);
}
