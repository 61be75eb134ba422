import type { Criterion } from '../../core/definitions/criteria.js';
import { check } from '../../core/definitions/schema.js';
import { isLedgerunError, LedgerunError } from '../../core/errors.js';
import { type Baseline, type Case, evalCase, expectations } from '../../core/schemas/cases.js';
import type { Service } from '../../service/context.js';
import { versionOf } from '../../trail/versions.js';
import { play } from '../play.js';
import { trajectoryOf } from '../trajectory.js';
import { BUILT_IN_VERSION, judge } from './criteria.js';
import { applyCriterion, type Result } from './judges.js';

export interface SuiteOptions {
  /** How often each case is run. Default: once. */
  repeat?: number;
  /** Default: 4. */
  concurrency?: number;
  /** Without one, every failure is a regression. */
  baseline?: Baseline;
  onTrial?(trial: Trial, done: number, total: number): void;
}

/** One run of one case. */
export interface Trial {
  case: string;
  runId: string;
  timeMs: number;
  usd: number;
  results: Result[];
}

export interface Score {
  case: string;
  criterion: string;
  by: Result['by'];
  /** The share of trials that passed, now and in the baseline. */
  rate: number;
  baseline: number | null;
  regressed: boolean;
  /** Of the first trial that failed. */
  reason: string | null;
}

export interface Evaluation {
  ok: boolean;
  /** A digest of all cases. */
  dataSet: string;
  scores: Score[];
  trials: Trial[];
}

/** Runs today's agents against each case's recorded tools, and judges what they do. */
export async function evaluate(service: Service, given: Case[], options: SuiteOptions = {}): Promise<Evaluation> {
  const { repeat = 1, concurrency = 4, onTrial } = options;
  const cases = given.map((one) => ({ ...check(evalCase, one, `The case ${one.name}`) }));
  const criteria = new Map(cases.map((one) => [one, criteriaFor(service, one, cases)]));
  if (cases.length * repeat * concurrency === 0)
    throw new LedgerunError('invalid', 'There is nothing to run. Give a case, and counts of at least 1.');
  const dataSet = versionOf(JSON.stringify(cases));
  const queue = cases.flatMap((one) => Array<typeof one>(repeat).fill(one)).entries();
  const trials: Trial[] = [];
  let done = 0;
  const work = async (): Promise<void> => {
    for (const [index, one] of queue) {
      trials[index] = await runTrial(service, one, criteria.get(one) ?? [], dataSet);
      onTrial?.(trials[index], ++done, cases.length * repeat);
    }
  };
  await Promise.all(Array.from({ length: concurrency }, work));
  const scores = cases.flatMap(({ name }, index) =>
    scoresOf(trials.slice(index * repeat, (index + 1) * repeat), options.baseline?.[name]),
  );
  return { ok: !scores.some(({ regressed }) => regressed), dataSet, scores, trials };
}

export function baselineOf({ scores }: Evaluation): Baseline {
  return Object.fromEntries(
    [...Map.groupBy(scores, (score) => score.case)].map(([name, own]) => [
      name,
      Object.fromEntries(own.map(({ criterion, rate }) => [criterion, rate])),
    ]),
  );
}

/** Throws, before anything is spent, if the case cannot be run or judged. */
function criteriaFor({ catalog }: Service, one: Case, cases: Case[]): Criterion[] {
  const all = catalog.config.criteria ?? [];
  const refuse = (problem: string): never => {
    throw new LedgerunError('invalid', `The case ${JSON.stringify(one.name)} ${problem}`);
  };
  if (cases.find(({ name }) => name === one.name) !== one) refuse('is there twice. Rename one.');
  if (!catalog.agents.has(one.agent)) refuse(`is for the agent ${one.agent}, which the config lacks.`);
  const chosen =
    one.criteria?.map(
      (name) =>
        all.find((criterion) => criterion.name === name) ??
        refuse(`names the criterion ${name}, which the config lacks.`),
    ) ?? all;
  const taken = chosen.find(({ name }) => Object.hasOwn(expectations.shape, name));
  if (taken) refuse(`has the criterion ${taken.name}, which is the name of a built-in one. Rename yours.`);
  if (chosen.length + Object.values(one.expect ?? {}).filter((value) => value !== undefined).length === 0)
    refuse('expects nothing, so it could not fail. Give it an `expect`.');
  return chosen;
}

async function runTrial(
  service: Service,
  one: ReturnType<typeof evalCase.parse>,
  criteria: Criterion[],
  dataSet: string,
): Promise<Trial> {
  const { name, from, messages, expect = {}, criteria: _, calls = [], serverTools = {}, ...request } = one;
  const played = {
    facts: { of: from?.match(/^run_\w{26}$/)?.[0] },
    playback: { calls, serverTools, replies: {}, ids: {} },
  };
  const recording = await play(service, { request, messages, played }).catch((error: unknown) => {
    throw isLedgerunError(error)
      ? new LedgerunError(error.code, `The case ${JSON.stringify(name)} cannot be run. ${error.message}`)
      : error;
  });
  const trajectory = trajectoryOf(recording);
  const mask = <T>(value: T): T => JSON.parse(recording.mask(JSON.stringify(value)));
  const results: Result[] = [
    ...judge(trajectory, expect).map((result) => ({ ...result, version: BUILT_IN_VERSION, by: 'rule' as const })),
    ...(await Promise.all(
      criteria.map((criterion) =>
        applyCriterion(service, criterion, 'model' in criterion ? mask(trajectory) : trajectory, one),
      ),
    )),
  ].map((result) => ({ ...result, reason: mask(result.reason) }));
  const { runId, usage, artifacts } = trajectory;
  const common = {
    dataSet,
    caseVersion: versionOf(JSON.stringify(one)),
    artifacts: artifacts.filter(({ latest }) => latest).map(({ id }) => id),
  };
  await service.trail.journal.write(runId, (run) => {
    for (const { reason, ...result } of results)
      run.append('evaluation.recorded', { ...common, ...result }, { case: run.store(name), reason: run.store(reason) });
  });
  return { case: name, runId, timeMs: usage.timeMs, usd: usage.usd, results };
}

function scoresOf(trials: Trial[], before: Baseline[string] | undefined): Score[] {
  const [first] = trials as [Trial];
  return first.results.map(({ criterion, by }, index) => {
    const failed = trials.map(({ results }) => results[index] as Result).filter(({ passed }) => !passed);
    const rate = (trials.length - failed.length) / trials.length;
    const baseline = before && Object.hasOwn(before, criterion) ? (before[criterion] as number) : null;
    return {
      case: first.case,
      criterion,
      by,
      rate,
      baseline,
      regressed: rate < (baseline ?? 1),
      reason: failed[0]?.reason ?? null,
    };
  });
}
