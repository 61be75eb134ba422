import { z } from 'zod';
import { policyOf, summaryOf } from '../core/decisions/policy.js';
import type { Ruling } from '../core/definitions/approval.js';
import type { AnyTool, Mutation } from '../core/definitions/tool.js';
import { ToolError } from '../core/errors.js';
import type { ContentRef, OperationRef, Terms } from '../core/schemas/fields.js';
import type { UndoOutput } from '../core/schemas/report.js';
import { inDoubt, type Operation, provenStatus } from '../core/state/run.js';
import type { Trail } from '../trail/trail.js';
import { problemOf } from './channels/model/transcript.js';
import { undoName } from './channels/same-write.js';
import type { Scene } from './channels/scene.js';
import { refuse, toolIntent } from './channels/tool.js';
import { stateDigest } from './evidence/notebook.js';
import { type KeptState, restore, stateOf } from './evidence/states.js';
import type { Intent } from './gate/action.js';
import { describePlan, planOf, type Step, type Subject, subjectOf } from './undo/plan.js';

// No tool of a user's can have this name.
const PLAN = '(undo plan)';
const input = z.looseObject({});

/** An undo's first operation. Its preview is the plan, which a person approves, and its result is that plan. */
export async function planIntent(scene: Scene): Promise<Intent> {
  const { state, content } = scene;
  const writes = await content.read<OperationRef[]>(state.id, state.start.content.undoes as ContentRef);
  let plan: Step[] | undefined;
  const tool: AnyTool = {
    name: PLAN,
    description: 'Each write is reversed by a new operation in your name, the last one first.',
    input,
    effect: 'read',
    approval: 'call',
    timeout: '10m',
    summary: () =>
      `Undo ${writes.length === 1 ? 'a write' : `up to ${writes.length} writes`} of ${state.start.data.undoes}`,
    async preview(_, look) {
      plan = await planOf(scene, writes, look);
      return describePlan(plan);
    },
    // The gate has just looked again, and found the plan as it was approved.
    run: () => plan ?? Promise.reject(new ToolError('The plan that was approved could not be made.')),
  };
  return toolIntent(scene, { name: PLAN, text: '{}' }, tool);
}

export async function readySteps(scene: Scene): Promise<Step[]> {
  return (await stepsOf(scene)).filter(({ status }) => status === 'ready');
}

export async function stepIntent(undoing: Scene, { runId, operationId }: OperationRef): Promise<Intent> {
  const subject = await subjectOf(undoing, { runId, operationId });
  const call = { name: undoName(subject.operation.name), text: JSON.stringify({ runId, operationId }) };
  if (!('why' in subject)) return toolIntent(subject.scene, call, await undoTool(subject, call.name, runId));
  const { key, prepare } = toolIntent(undoing, call, { name: call.name, description: '', input, run: () => {} });
  return { key, prepare: async (known, step) => refuse(await prepare(known, step), 'definition', subject.why) };
}

/** Tells the run that made a write whether a step has reversed it. Its claims, tasks and repeats go by that. */
export async function markUndone({ journal, content }: Trail, by: OperationRef): Promise<void> {
  const input = await journal.read(by.runId, ({ operations, erased }) =>
    erased.has('evidence') ? undefined : operations.get(by.operationId)?.input,
  );
  if (!input) return;
  const { runId, operationId } = await content.read<OperationRef>(by.runId, input);
  await journal.transact({ runs: [runId, by.runId] }, (transaction) => {
    const [run, { state: undo }] = [transaction.run(runId), transaction.run(by.runId)];
    const isReversed = provenStatus(undo.operations.get(by.operationId) as Operation) === 'succeeded';
    const known = run.state.operations.get(operationId)?.undone?.data.by;
    if (isReversed && !known) run.append('operation.undone', { operationId, by }, {}, undo.start.actor);
    if (!isReversed && known?.operationId === by.operationId) run.append('undo.disproved', { operationId, by }, {});
  });
}

export async function undoOutput(scene: Scene): Promise<UndoOutput> {
  const made = [...scene.state.operations.values()].filter(({ name }) => name !== PLAN);
  const output: UndoOutput = { undone: [], left: [] };
  for (const { status, why, ...write } of await stepsOf(scene)) {
    const operation = status === 'ready' ? made.shift() : undefined;
    if (operation?.status === 'succeeded') output.undone.push(write);
    else output.left.push({ ...write, why: (operation && (await problemOf(scene, operation))) ?? why });
  }
  return output;
}

async function stepsOf({ state, content }: Scene): Promise<Step[]> {
  const [plan] = state.operations.values();
  return (await content.readOptional<Step[]>(state.id, (plan as Operation).result)) ?? [];
}

async function undoTool(
  { scene, info, operation, tool, args, first, last }: Subject,
  name: string,
  runId: string,
): Promise<AnyTool> {
  const { trail, content } = scene;
  const [result, kept] = await Promise.all([
    content.readOptional(runId, operation.result),
    content.readOptional<KeptState>(runId, first?.content.before),
  ]);
  const before = kept && restore(kept);
  const digest = await trail.tenantKeys.digester(info.tenant);
  let hasBegun = false;
  const mutation: Mutation | undefined = tool.mutation && {
    target: () => tool.mutation?.target(args, info) as string,
    intended: () => before,
    async observe(_, look) {
      const state = (await tool.mutation?.observe(args, { ...look, ...info })) ?? null;
      // An earlier attempt at this step may have taken effect.
      const mayBeUndone = [...scene.state.unresolved].some((step) => inDoubt(step));
      const expected = mayBeUndone ? [last?.data.after, first?.data.before] : [last?.data.after];
      if (!hasBegun && !expected.includes(stateDigest(digest, stateOf(state))))
        throw new ToolError('Its target has changed since.');
      return state;
    },
  };
  const { credential, externalPrincipal, effect, idempotent, timeout, retry, classifyError } = tool;
  return {
    ...{ name, input, mutation, credential, externalPrincipal, effect, idempotent, timeout, retry, classifyError },
    description: tool.description,
    polling: true,
    // So that two undos of one write, in whichever runs, are one piece of business.
    key: () => operation.operationId,
    summary: () => `Undo: ${summaryOf(tool, args, info)}`,
    async approval(): Promise<Ruling> {
      const policy = await policyOf(tool, args, info);
      const { request } = operation.approval ?? {};
      // Today's rule may judge the same arguments otherwise, now that they have been written.
      const then = request?.type === 'approval.requested' ? request.data.terms : operation.calls.at(-1)?.prepared.terms;
      return strictest([then, 'denial' in policy ? undefined : policy.requirement?.terms]);
    },
    run(_, context) {
      hasBegun = true;
      return tool.undo?.(args, { ...context, ...info, result, before });
    },
  };
}

/** The plan's approval is enough, unless the write takes a role or more than one person. */
function strictest(all: (Terms | undefined)[]): Ruling {
  const roles = all.find((terms) => terms?.roles.length)?.roles;
  const quorum = Math.max(...all.map((terms) => terms?.quorum ?? 1));
  const notInitiator = all.some((terms) => terms?.notInitiator);
  return roles || quorum > 1 || notInitiator ? { roles, quorum, notInitiator } : 'none';
}
