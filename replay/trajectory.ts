import type { Trajectory, TrajectoryStep } from '../core/definitions/criteria.js';
import { type StoredReply, textOf, toolCallsOf } from '../core/reply.js';
import { reportOn } from '../core/report/report.js';
import { type Operation, provenStatus, statusOf } from '../core/state/run.js';
import { byStep } from '../core/text/format.js';
import type { Recording } from './recording.js';

const PAUSES = ['budget.reached', 'breaker.tripped', 'gaps.blocked'];

export function trajectoryOf(recording: Recording): Trajectory {
  const { state, tree } = recording;
  const byId = new Map(tree.map((one) => [one.state.id, one]));
  const { sources, artifacts, checks, claims, notes, tasks, answer, cost } = reportOn(
    state.id,
    tree.map((one) => one.state),
    { json: (id, ref) => ref && byId.get(id)?.pieces.get(ref.digest), name: (actor) => ({ ...actor, name: actor.id }) },
    new Map(),
    Date.now(),
  );
  const steps = stepsOf(recording, '');
  return {
    ...{
      runId: state.id,
      agent: state.start.data.agent,
      status: statusOf(state),
      output: answer.output,
      error: answer.error,
    },
    input: recording.value(state.start.content.input),
    context: recording.value(state.start.content.context),
    messages: state.messages.map(({ text }) => recording.value(text) as string),
    said: steps
      .filter(({ kind, step, result }) => kind === 'model' && !step.includes('/') && result)
      .map(({ result }) => result as string),
    pauses: tree.flatMap(({ links }) => links.map(({ event }) => event.type).filter((type) => PAUSES.includes(type))),
    ...{ steps, sources, artifacts, checks, claims, notes, tasks },
    usage: {
      steps: cost.steps,
      tokens: cost.tokens,
      usd: cost.usd,
      timeMs: state.usage.timeMs,
      errors: tree.reduce((sum, one) => sum + one.state.usage.errors, 0),
    },
  };
}

function stepsOf(recording: Recording, prefix: string): TrajectoryStep[] {
  const { start, operations } = recording.state;
  // Parallel calls reach the journal in any order.
  const inOrder = [...operations.values()].sort(byStep);
  return inOrder.flatMap((operation) => {
    const { operationId, step, kind, name, effect, denial, played, calls, child } = operation;
    const status = provenStatus(operation);
    const sum = (pick: (finished: NonNullable<(typeof calls)[number]['finished']>) => number): number =>
      calls.reduce((total, { finished }) => total + (finished ? pick(finished) : 0), 0);
    const result = recording.value(operation.result);
    const own: TrajectoryStep = {
      ...{ step: prefix + step, operationId, agent: start.data.agent, kind, name, effect, status, denial, played },
      ...(kind !== 'model' && calledBy(recording, operation)),
      result: kind === 'model' && result ? textOf(result as StoredReply) : result,
      error: recording.value(operation.error),
      tokens: sum(({ cost }) => cost.tokens),
      usd: sum(({ cost }) => cost.nanoUsd ?? 0) / 1e9,
      timeMs: sum(({ durationMs }) => durationMs),
    };
    const below = recording.children.get(child?.runId ?? '');
    return [own, ...(below ? stepsOf(below, `${own.step}/`) : [])];
  });
}

/** The journal has a call that was refused as the text that the model wrote, and keeps a made-up name out. */
function calledBy(
  recording: Recording,
  { name, input, denial, follows, step }: Operation,
): { name: string; args: unknown } {
  const args = recording.value(input);
  if ((denial !== 'schema' && denial !== 'unknown_tool') || typeof args !== 'string') return { name, args };
  const reply = recording.value<StoredReply>(recording.state.operations.get(follows ?? '')?.result);
  const asked = (reply && toolCallsOf(reply)[Number(step.split('.')[1]) - 1]?.toolName) ?? name;
  try {
    return { name: asked, args: JSON.parse(args) };
  } catch {
    return { name: asked, args };
  }
}
