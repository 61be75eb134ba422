import { diffArrays } from 'diff';
import type { Trajectory, TrajectoryStep } from '../core/definitions/criteria.js';
import { OWN_WORDS } from '../core/definitions/evidence.js';
import { sortedKeys } from '../core/json.js';
import { isSame } from '../core/report/pairs.js';
import type { Pair, RunDiff } from '../core/schemas/replay.js';

const FIELDS: Pair['changed'] = ['name', 'args', 'status', 'result', 'error'];
const ALIGN_MS = 2000;

export const textOfValue = (value: unknown): string => JSON.stringify(value, sortedKeys) ?? '';

/** Aligns equal steps first, and then, between those, the steps of one tool. */
export function diffRuns(a: Trajectory, b: Trajectory): RunDiff {
  const kindOf = ({ kind, name }: TrajectoryStep): string => (kind === 'model' ? kind : `${kind} ${name}`);
  // Nearly every model call is alike from outside, so tool calls lead.
  const exact = (step: TrajectoryStep, index: number, steps: TrajectoryStep[]): string => {
    const next = steps[index + 1];
    return (
      kindOf(step) +
      textOfValue(
        step.kind === 'model' ? [step.result, next?.kind === 'model' ? null : [next?.name, next?.args]] : step.args,
      )
    );
  };
  const unpaired = (left: TrajectoryStep[], right: TrajectoryStep[]): Pair[] => [
    ...left.map((one) => ({ a: one, changed: [] })),
    ...right.map((one) => ({ b: one, changed: [] })),
  ];
  const pairs = align(comparable(a, b), comparable(b, a), exact, (left, right) => align(left, right, kindOf, unpaired));
  const partsAt = pairs.findIndex((pair) => !isSame(pair));
  const summary = ({ runId, agent, status, input, output, error, usage }: Trajectory): RunDiff['a'] => ({
    runId,
    agent,
    status,
    input,
    output,
    error,
    usage,
  });
  return { a: summary(a), b: summary(b), partsAt: partsAt < 0 ? null : partsAt, pairs };
}

/** An id that a step cites is new in each run, so it goes by the step that gave it. */
function comparable({ steps, sources, artifacts, checks }: Trajectory, other: Trajectory): TrajectoryStep[] {
  const stepOf = new Map(steps.map(({ operationId, step }) => [operationId, step]));
  const names = new Map([...stepOf].map(([id, step]) => [id, `(step ${step})`]));
  for (const { id, operationId, name } of [...sources, ...artifacts, ...checks])
    if (id !== operationId) names.set(id, `(${name} of step ${stepOf.get(operationId)})`);
  const renamed = (_: string, value: unknown): unknown => (typeof value === 'string' && names.get(value)) || value;
  return asPlayed(steps, other).map((step) =>
    OWN_WORDS.includes(step.name) ? { ...step, args: JSON.parse(JSON.stringify(step.args), renamed) } : step,
  );
}

/** Before its first new step, a fork gets a sub-agent's answer from the record, and none of that sub-agent's steps. */
function asPlayed(steps: TrajectoryStep[], fork: Trajectory): TrajectoryStep[] {
  const played = new Map(fork.steps.flatMap((one) => (one.played === 'recorded' ? [[one.step, one] as const] : [])));
  const folded = new Set(
    steps.flatMap(({ step, kind, name }) => (kind === 'agent' && played.get(step)?.name === name ? step : [])),
  );
  return steps.flatMap((one) => {
    if (folded.has(one.step)) return { ...one, kind: (played.get(one.step) as TrajectoryStep).kind };
    return folded.has(one.step.split('/')[0] as string) ? [] : one;
  });
}

function align(
  left: TrajectoryStep[],
  right: TrajectoryStep[],
  keyOf: (step: TrajectoryStep, index: number, steps: TrajectoryStep[]) => string,
  between: (left: TrajectoryStep[], right: TrajectoryStep[]) => Pair[],
): Pair[] {
  const parts: Pair[][] = [];
  let [fromX, fromY] = [0, 0];
  for (const [x, y] of inCommon(left.map(keyOf), right.map(keyOf))) {
    if (x > fromX || y > fromY) parts.push(between(left.slice(fromX, x), right.slice(fromY, y)));
    parts.push([paired(left[x] as TrajectoryStep, right[y] as TrajectoryStep)]);
    [fromX, fromY] = [x + 1, y + 1];
  }
  return [...parts.flat(), ...between(left.slice(fromX), right.slice(fromY))];
}

/** The places of the longest sequence that both have. */
function inCommon(left: string[], right: string[]): [number, number][] {
  // The search takes the square of the differences, so what only one side has stays out of it.
  const shared = (own: string[], other: Set<string>): number[] => own.flatMap((key, at) => (other.has(key) ? at : []));
  const [xs, ys] = [shared(left, new Set(right)), shared(right, new Set(left))];
  const changes = diffArrays(
    xs.map((x) => left[x]),
    ys.map((y) => right[y]),
    { timeout: ALIGN_MS },
  );
  const places: [number, number][] = [];
  let [x, y] = [0, 0];
  for (const { added, removed, count } of changes ?? []) {
    if (!added && !removed)
      for (let at = 0; at < count; at++) places.push([xs[x + at], ys[y + at]] as [number, number]);
    if (!added) x += count;
    if (!removed) y += count;
  }
  return places;
}

function paired(a: TrajectoryStep, b: TrajectoryStep): Pair {
  return { a, b, changed: FIELDS.filter((field) => textOfValue(a[field]) !== textOfValue(b[field])) };
}
