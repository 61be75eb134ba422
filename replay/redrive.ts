import { asTool } from '../activities/channels/agent.js';
import { amongRecorded } from '../activities/playback/generated.js';
import { parseArguments } from '../core/arguments.js';
import { type Agent, ownTools } from '../core/definitions/agent.js';
import { validate } from '../core/definitions/schema.js';
import type { Conclusion, Request } from '../core/protocol.js';
import { type StoredReply, type ToolCallPart, toolCallsOf } from '../core/reply.js';
import { isResolved, type Operation } from '../core/state/run.js';
import { agentLoop, firstTurn, type Steps } from '../workflows/agent-loop.js';
import { type Comparison, Difference } from './compare.js';
import type { Recording } from './recording.js';

/** What a workflow of one's own asked its activities for, while Temporal replayed it. */
export interface Asking {
  step?: string;
  request?: Request;
  conclusion?: Conclusion;
}

class RecordingEnds extends Error {}

/** Drives the built-in loop on recorded results, and counts its steps. Throws the first `Difference`. */
export async function redrive(recording: Recording, comparison: Comparison): Promise<number> {
  const { state } = recording;
  const over = (): never => {
    throw new RecordingEnds();
  };
  const reached = new Set<Operation>();
  const find = (step: string): Operation => {
    const operation = recording.atStep(step).at(-1);
    if (!operation && state.end?.status === 'completed')
      throw new Difference(step, 'The loop takes a step that the run did not.');
    reached.add(operation ?? over());
    return operation as Operation;
  };
  const done = (operation: Operation) =>
    isResolved(operation) && operation.status !== 'abandoned'
      ? { operationId: operation.operationId, succeeded: operation.status === 'succeeded' }
      : over();
  const callsOf = (operation: Operation | undefined): ToolCallPart[] =>
    operation?.status === 'succeeded' ? toolCallsOf(recording.value(operation.result) as StoredReply) : [];
  // One at a time, so that the first difference is that of the first call.
  let turn: Promise<unknown> = Promise.resolve();
  const steps: Steps = {
    async model(step, request) {
      const operation = find(step);
      await comparison.model(operation, request);
      return { ...done(operation), quick: callsOf(operation).map(() => false), flawed: operation.error && true };
    },
    tool(step, { follows, index }) {
      const call = turn.then(async () => {
        const { toolName, input } = callsOf(state.operations.get(follows))[index] as ToolCallPart;
        await comparison.call(find(step), toolName, input);
        return done(find(step));
      });
      turn = call;
      return call;
    },
    message: async (index) => state.messages[index]?.id ?? (state.closed ? null : over()),
    checkpoint: () => undefined,
    undo: over,
    end: over,
  };
  try {
    await agentLoop(steps, state.start.data.idleTimeoutMs !== null, firstTurn);
  } catch (error) {
    if (error instanceof RecordingEnds) return reached.size;
    throw error;
  }
  const missed = [...state.operations.values()].find((operation) => !reached.has(operation));
  if (missed) throw new Difference(missed.step, 'The loop ends before this step.');
  return reached.size;
}

/** Temporal compares only the names of activities, and all of a run's calls have one name. Throws the first `Difference`. */
export async function compareAskings(
  recording: Recording,
  comparison: Comparison,
  agent: Agent | undefined,
  { askings, wasReset }: { askings: Asking[]; wasReset: boolean },
): Promise<number> {
  let steps = 0;
  const { state } = recording;
  const requests = new Map(
    askings.flatMap(({ step, request }) =>
      step && request ? [[`${step} ${JSON.stringify(request)}`, { step, request }] as const] : [],
    ),
  );
  for (const { step, request } of [...requests.values()].sort((a, b) => Number(a.step) - Number(b.step))) {
    const candidates = recording.atStep(step);
    if (candidates.length === 0 && state.end?.status !== 'completed') break;
    steps++;
    const { name, text } = callOf(request);
    const child = agent?.agents?.find((one) => one.name === name);
    const tool = child ? asTool(child) : agent && ownTools(agent).find((one) => one.name === name);
    const parsed = tool && (await parseArguments(tool, text));
    const recorded = candidates.map((one) => recording.value(recording.proposed(one)));
    const now = JSON.stringify({
      [name]: parsed && 'json' in parsed ? await amongRecorded(tool, parsed, recorded) : JSON.parse(text),
    });
    const thenOf = (operation: Operation): string => {
      if (operation.kind === 'model') return JSON.stringify({ '(model)': null });
      const args = recording.value(recording.proposed(operation));
      const isRaw = operation.denial === 'schema' || operation.denial === 'unknown_tool';
      return JSON.stringify({
        [operation.denial === 'unknown_tool' ? name : operation.name]: isRaw ? JSON.parse(args as string) : args,
      });
    };
    // A reset leaves the steps of the abandoned branch on record too, and can shift those of the new one.
    const operation =
      [...(wasReset ? state.operations.values() : []), ...candidates].findLast((one) => thenOf(one) === now) ??
      candidates.at(-1);
    comparison.same(step, 'The workflow asks for something else.', operation ? thenOf(operation) : '"nothing"', now);
    if (request.kind === 'model') await comparison.model(operation as Operation, request);
    else await comparison.call(operation as Operation, name, text);
  }
  const conclusion = askings.findLast((asking) => asking.conclusion)?.conclusion;
  if (state.end?.status !== 'completed' || !conclusion) return steps;
  // Its last task was lost after the journal had the end, and the gate stopped the second try. History has no result then.
  if (conclusion.status === 'stopped') return steps;
  if (conclusion.status !== 'completed') throw new Difference(null, 'The workflow fails, and the run completed.');
  const output = agent?.output ? await validate(agent.output, conclusion.output) : { value: conclusion.output };
  const now = JSON.stringify(('value' in output ? output.value : output) ?? null);
  comparison.same(null, "The workflow's result differs.", state.output ? recording.json(state.output) : 'null', now);
  return steps;
}

function callOf(request: Request): { name: string; text: string } {
  if (request.kind === 'model') return { name: '(model)', text: 'null' };
  if (request.kind === 'approval')
    return { name: '(approval)', text: JSON.stringify({ summary: request.summary, details: request.details }) };
  return {
    name: request.name,
    text: JSON.stringify(request.kind === 'agent' ? { task: request.task } : (request.args ?? {})),
  };
}
