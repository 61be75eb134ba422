import { asRecorded, parseArguments } from '../../core/arguments.js';
import { summaryOf } from '../../core/decisions/policy.js';
import { ownTools } from '../../core/definitions/agent.js';
import type { AnyTool, RunInfo } from '../../core/definitions/tool.js';
import { messageOf } from '../../core/errors.js';
import type { EventOf } from '../../core/schemas/events.js';
import type { OperationRef } from '../../core/schemas/fields.js';
import { mayHaveActed, type Operation } from '../../core/state/run.js';
import { type Scene, sceneOf } from '../channels/scene.js';
import { lookOf } from '../channels/sending.js';
import { stateDigest } from '../evidence/notebook.js';
import { stateOf } from '../evidence/states.js';
import type { CallContext } from '../gate/action.js';

type Mutated = EventOf<'mutation.recorded'>;

export interface Step extends OperationRef {
  summary: string;
  status: 'ready' | 'changed' | 'impossible';
  why: string;
}

/** A write that is to be undone, with the tool as it is today. */
export interface Subject {
  /** The undo's run, with the agent and context that made the write. */
  scene: Scene;
  /** The run that made the write. The tool finds its target by this, as it did then. */
  info: RunInfo;
  operation: Operation;
  tool: AnyTool;
  args: unknown;
  /** The first and last records of the target that the runtime can observe. */
  first?: Mutated;
  last?: Mutated;
}

/** Or why it cannot be undone. */
export async function subjectOf(
  undoing: Scene,
  { runId, operationId }: OperationRef,
): Promise<Subject | { operation: Operation; why: string }> {
  const { run, operation } = await undoing.trail.journal.read(runId, (state, run) => ({
    run,
    operation: { ...(state.operations.get(operationId) as Operation) },
  }));
  const no = (why: string) => ({ operation, why });
  if (operation.undone) return no(`It was undone by ${operation.undone.data.by.runId}.`);
  if (operation.played) return no('It was never sent.');
  if (run.state.erased.has('evidence')) return no('Its content is erased.');
  if (run.state.contradicted.has(operationId)) return no('A late result contradicts how it was settled.');
  if (operation.status !== 'succeeded') return no('Its outcome is not known. Settle it first.');
  try {
    const then = await sceneOf(undoing, run);
    const scene = {
      ...undoing,
      agent: then.agent,
      info: { ...undoing.info, agent: then.info.agent, context: then.info.context },
    };
    const tool = ownTools(then.agent).find(({ name }) => name === operation.name);
    if (!tool?.undo) return no(`${operation.name} has no \`undo\`.`);
    const { input, given = input } = operation;
    const parsed = await parseArguments(tool, await then.content.readJson(runId, given));
    const sentWith = 'args' in parsed && asRecorded(parsed, await then.content.readJson(runId, input));
    if (!sentWith) return no('The tool no longer takes its arguments.');
    const subject = { scene, info: then.info, operation, tool, args: sentWith.args };
    if (!tool.mutation) return subject;

    // The runtime's own record of a call comes after the tool's.
    const mutations = (operation.records ?? []).filter((record) => record.type === 'mutation.recorded');
    const sent = operation.calls.find(mayHaveActed);
    const first = mutations.findLast(({ data }) => data.callId === sent?.prepared.callId);
    const last = mutations.at(-1);
    if (!first?.content.before)
      return no(
        'The state before it is not kept: it was not observed, was too large, held a secret, or is more than JSON.',
      );
    const attempts = operation.calls.flatMap(
      ({ prepared }) => mutations.findLast(({ data }) => data.callId === prepared.callId) ?? [],
    );
    if (!isUnbroken(attempts.slice(attempts.indexOf(first)))) return no('Its target changed between two attempts.');
    return last?.data.after ? { ...subject, first, last } : no('The state after it was not observed.');
  } catch (error) {
    return no(messageOf(error));
  }
}

/** Whether each attempt found what the one before it left or meant to leave. Else the state before the first lacks a change. */
function isUnbroken(attempts: Mutated[]): boolean {
  return attempts.slice(1).every(({ data: { before } }, index) => {
    const { data } = attempts[index] as Mutated;
    return [data.before, data.intended ?? data.after].includes(before);
  });
}

/** Looks at each target once, and works out the rest: undoing a write leaves what the one before it left. */
export async function planOf(
  undoing: Scene,
  writes: OperationRef[],
  context: Pick<CallContext, 'operationId' | 'signal'>,
): Promise<Step[]> {
  const digest = await undoing.trail.tenantKeys.digester(undoing.info.tenant);
  const [observed, states] = [new Map<string, string | undefined>(), new Map<string, string | undefined>()];
  const steps: Step[] = [];
  for (const ref of writes) {
    const subject = await subjectOf(undoing, ref);
    if ('why' in subject) {
      const args = await undoing.content.readJson(ref.runId, subject.operation.input).catch(() => '');
      steps.push({
        ...ref,
        summary: brief(`${subject.operation.name} ${args}`),
        status: 'impossible',
        why: subject.why,
      });
      continue;
    }
    const { scene, info, tool, args, first, last } = subject;
    const step = (status: Step['status'], why: string): number =>
      steps.push({ ...ref, summary: brief(summaryOf(tool, args, info)), status, why });
    if (!first || !last) {
      step('ready', 'Its target cannot be observed, so a change since would go unnoticed.');
      continue;
    }
    const place = `${info.runId} ${tool.name} ${last.data.target}`;
    try {
      if (!observed.has(place)) {
        const state = await tool.mutation?.observe(args, { ...lookOf(scene, tool, context), ...info });
        observed.set(place, stateDigest(digest, stateOf(state ?? null)));
      }
    } catch (error) {
      step('impossible', `Its target cannot be observed: ${messageOf(error)}`);
      continue;
    }
    // Two tools mean one target if they give it one name and see the same there.
    const target = `${JSON.stringify(info.context)} ${last.data.target} ${observed.get(place)}`;
    const isUnchanged = (states.has(target) ? states.get(target) : observed.get(place)) === last.data.after;
    if (isUnchanged) states.set(target, first.data.before);
    step(isUnchanged ? 'ready' : 'changed', isUnchanged ? '' : 'Its target has changed since.');
  }
  return steps;
}

export function describePlan(steps: Step[]): string {
  const verbs = { ready: 'undo', changed: 'REFUSE', impossible: 'CANNOT undo' };
  return steps
    .map(({ operationId, summary, status, why }) => `${verbs[status]} ${operationId}: ${summary}${why && ` (${why})`}`)
    .join('\n');
}

/** On one line, so that no argument can pass for a step of the plan. */
function brief(text: string): string {
  return (text.length > 200 ? `${text.slice(0, 200)}…` : text).toWellFormed().replace(/\s+/g, ' ');
}
