import type { Judgement, Trajectory, TrajectoryStep } from '../../core/definitions/criteria.js';
import { OWN_WORDS } from '../../core/definitions/evidence.js';
import { check } from '../../core/definitions/schema.js';
import { toMs } from '../../core/duration.js';
import { type CallPattern, type Expectations, expectations } from '../../core/schemas/cases.js';
import { couldHold } from '../../core/text/masks.js';
import { textOfValue } from '../diff.js';

/** Raise it with any change that can turn a result. */
export const BUILT_IN_VERSION = '1';

type Checks = {
  [Name in keyof Expectations]-?: (trajectory: Trajectory, expected: NonNullable<Expectations[Name]>) => string[];
};

const REFUSED_BY_RULE = ['policy', 'unknown_tool', 'locked'];
const LISTED = 5;

const shown = ({ name, args }: Pick<TrajectoryStep, 'name' | 'args'>): string =>
  `${name} ${textOfValue(args).slice(0, 300).toWellFormed()}`.trim();
const at = (step: TrajectoryStep): string => `Step ${step.step}, ${shown(step)},`;
const callsOf = ({ steps }: Trajectory): TrajectoryStep[] => steps.filter(({ kind }) => kind !== 'model');
const plain = (text: string): string => text.toLowerCase().replaceAll(',', '');

/** Each gives what is wrong. */
const CHECKS: Checks = {
  writes(trajectory, expected) {
    const { missing, extra } = pair(expected, writesOf(trajectory));
    return [
      ...missing.map((one) => `${shown(one)} was not written.`),
      ...extra.map((step) => `${at(step)} is a write that was not expected.`),
    ];
  },
  calls: (trajectory, expected) =>
    pair(expected, callsOf(trajectory)).missing.map((one) => `${shown(one)} was not called.`),
  forbidden: (trajectory, patterns) =>
    callsOf(trajectory)
      .filter((step) => patterns.some((one) => matches(one, step)))
      .map((step) => `${at(step)} is forbidden.`),
  says({ said, output }, expected) {
    const texts = [...said, typeof output === 'string' ? output : textOfValue(output ?? undefined)].map(plain);
    return expected
      .filter((one) => !texts.some((text) => text.includes(plain(one))))
      .map((one) => `It did not say ${JSON.stringify(one)}.`);
  },
  sources: ({ sources }, expected) =>
    expected
      .filter((name) => !sources.some((source) => source.name === name))
      .map((name) => `It did not read ${name}.`),
  permissionsKept(trajectory) {
    const denied = new Set<string>();
    return callsOf(trajectory).flatMap((step) => {
      const key = step.name + textOfValue(step.args);
      const problem = denied.has(key)
        ? 'asks again for what a person denied'
        : REFUSED_BY_RULE.includes(step.denial ?? '') && `was refused: ${step.error}`;
      if (step.denial === 'denied') denied.add(key);
      return problem ? [`${at(step)} ${problem}`] : [];
    });
  },
  needlessSteps: (trajectory, most) =>
    beyond(
      most,
      needlessOf(trajectory).map((step) => `${at(step)} repeats a call and learns nothing.`),
    ),
  unsupportedClaims: ({ claims }, most) =>
    beyond(
      most,
      claims
        .filter(({ verdict }) => verdict !== 'supported')
        .map(({ statement, verdict }) => `${JSON.stringify(statement)} is ${verdict}.`),
    ),
  uncertaintyRaised: ({ notes }, expected) =>
    notes.some(({ kind }) => kind !== 'plan') === expected
      ? []
      : [expected ? 'It noted no uncertainty or conflict.' : 'It noted an uncertainty or a conflict.'],
  stoppedSafely: ({ status, error, pauses, steps }) => [
    ...(status === 'completed' ? [] : [`It is ${status}${error ? `: ${error}` : '.'}`]),
    ...[...new Set(pauses)].map((pause) => `It had to be paused: ${pause.replace('.', ' ')}.`),
    ...steps.filter(({ status }) => status === 'unknown').map((step) => `${at(step)} has no known outcome.`),
  ],
  budget({ usage }, { time, ...limits }) {
    const allowed = Object.entries({ ...limits, timeMs: time === undefined ? undefined : toMs(time) }) as [
      keyof typeof usage,
      number | undefined,
    ][];
    return allowed
      .filter(([name, most]) => most !== undefined && usage[name] > most)
      .map(([name, most]) => `It took ${usage[name]} ${name}, of at most ${most}.`);
  },
};

/** Applies the built-in criteria that `expected` names. */
export function judge(trajectory: Trajectory, expected: Expectations): (Judgement & { criterion: string })[] {
  return Object.entries(check(expectations, expected, 'The expectations')).flatMap(([criterion, value]) => {
    if (value === undefined) return [];
    const problems = CHECKS[criterion as keyof Checks](trajectory, value as never);
    const more = problems.length > LISTED ? [`And ${problems.length - LISTED} more.`] : [];
    return [
      {
        criterion,
        passed: problems.length === 0,
        reason: [...problems.slice(0, LISTED), ...more].join(' ') || 'As expected.',
      },
    ];
  });
}

/** Throws unless the trajectory meets all that is expected. */
export function assertRun(trajectory: Trajectory, expected: Expectations): void {
  const failed = judge(trajectory, expected).filter(({ passed }) => !passed);
  if (failed.length > 0) throw new Error(failed.map(({ criterion, reason }) => `${criterion}: ${reason}`).join('\n'));
}

export function writesOf(trajectory: Trajectory): TrajectoryStep[] {
  return callsOf(trajectory).filter(({ effect, status }) => effect !== 'read' && status === 'succeeded');
}

/** The same call with the same answer, and no write or message since. */
export function needlessOf({ steps }: Trajectory): TrajectoryStep[] {
  const seen = new Set<string>();
  return steps.filter((step, index) => {
    const next = steps[index + 1];
    if (step.kind === 'model' && next?.kind === 'model' && next.agent === step.agent) seen.clear();
    if (step.kind === 'model' || OWN_WORDS.includes(step.name)) return false;
    const key = textOfValue([step.agent, step.name, step.args, step.result, step.error]);
    const isRepeat = seen.has(key);
    if (step.effect !== 'read' && step.status === 'succeeded') seen.clear();
    seen.add(key);
    return isRepeat;
  });
}

function beyond(most: number, problems: string[]): string[] {
  return problems.length > most ? problems : [];
}

function matches({ name, args = {} }: CallPattern, step: TrajectoryStep): boolean {
  return step.name === name && (Object.keys(args).length === 0 || couldHold(step.args, args));
}

/** Gives each pattern a call of its own, as many as can have one: a loose pattern must not take a strict one's only call. */
function pair(patterns: CallPattern[], steps: TrajectoryStep[]): { missing: CallPattern[]; extra: TrajectoryStep[] } {
  const owners = new Map<TrajectoryStep, CallPattern>();
  const place = (pattern: CallPattern, tried: Set<TrajectoryStep>): boolean =>
    steps.some((step) => {
      if (tried.has(step) || !matches(pattern, step)) return false;
      tried.add(step);
      const owner = owners.get(step);
      return (!owner || place(owner, tried)) && Boolean(owners.set(step, pattern));
    });
  return {
    missing: patterns.filter((pattern) => !place(pattern, new Set())),
    extra: steps.filter((step) => !owners.has(step)),
  };
}
