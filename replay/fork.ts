import { LedgerunError } from '../core/errors.js';
import type { LaunchRequest } from '../core/schemas/requests.js';
import type { Service } from '../service/context.js';
import { type Play, play } from './play.js';
import { playbackFrom } from './playback.js';
import type { Recording } from './recording.js';

export interface ForkOptions extends Pick<Play, 'onApproval'> {
  /** The first step that is taken anew. */
  at: string;
  /** In place of the result of the call at that step. */
  result?: unknown;
  /** In place of the run's input. */
  input?: string;
  /** What is really sent, of the calls that the recording has no answer to. Default: none. */
  live?: 'reads' | 'all';
}

/** What a run was launched with, and what its user said after. */
export function relaunchOf(recording: Recording): LaunchRequest & Pick<Play, 'messages'> {
  const { start, messages } = recording.copyable().state;
  const { data, content, tenant, work } = start;
  if (data.process || data.undoes)
    throw new LedgerunError(
      'invalid',
      `${start.runId} is a process or an undo, which has no loop of ours to take anew.`,
    );
  return {
    ...{ agent: data.agent, tenant, work: work ?? undefined, labels: data.labels, purpose: data.purpose ?? undefined },
    input: recording.value(content.input) as LaunchRequest['input'],
    context: recording.value(content.context),
    subjects: recording.value(content.subjects),
    tasks: recording.value(content.tasks),
    messages: messages.map(({ text }) => recording.value(text) as string),
  };
}

export async function planFork(recording: Recording, options: ForkOptions): Promise<Play> {
  const { at, live, input, onApproval } = options;
  if (live && recording.tree.some(({ isMasked }) => isMasked))
    throw new LedgerunError(
      'invalid',
      'Some of the run is masked, and a live call could send the mask to a vendor. Add --reveal.',
    );
  const { messages, ...request } = relaunchOf(recording);
  const playback = await playbackFrom(
    recording,
    recording.operationAt(at),
    options.result === undefined ? undefined : { result: options.result },
  );
  const facts = { of: recording.state.id, at, live };
  return {
    request: { ...request, input: input ?? request.input, budget: { steps: recording.state.budget.steps } },
    messages,
    played: { facts, playback, marked: recording.marksToCopy },
    onApproval,
  };
}

export async function fork(service: Service, recording: Recording, options: ForkOptions): Promise<Recording> {
  return play(service, await planFork(recording, options));
}
