import type { RunInfo } from '../core/definitions/tool.js';
import { blockingGaps } from '../core/evidence/gaps.js';
import { cut } from '../core/json.js';
import { limits } from '../core/limits.js';
import { depict } from '../core/picture.js';
import {
  type Conclusion,
  type EndStatus,
  type Output,
  type Verdict,
  WAKE_ON_END,
  WAKE_ON_MESSAGE,
  WAKE_ON_RESUME,
  type Wake,
} from '../core/protocol.js';
import { answerOf, type StoredReply } from '../core/reply.js';
import { infoOf } from '../core/run-info.js';
import type { ContentRef } from '../core/schemas/fields.js';
import { headOf, holds, type RunState } from '../core/state/run.js';
import { markedIn } from '../core/text/marks.js';
import { lostContent } from '../trail/acts/gaps.js';
import { SOMEONE_AT_TEMPORAL } from '../trail/acts/revoke.js';
import type { Catalog } from '../trail/catalog.js';
import type { RunWriter } from '../trail/journal/run-writer.js';
import type { Trail } from '../trail/trail.js';
import { scrubText } from './gate/scrub.js';

export interface Received {
  id: string;
  text?: string;
}

export async function readStart({ content }: Trail, { id, start }: RunState): Promise<RunInfo & { input: unknown }> {
  return {
    ...infoOf(start, await content.readOptional(id, start.content.context)),
    input: await content.read(id, start.content.input),
  };
}

/** The run's next message, by its number, or nothing once the conversation is over. */
export async function receive(
  trail: Trail,
  catalog: Catalog,
  state: RunState,
  request: Output & { index: number; withText?: boolean },
): Promise<Verdict<Received | null>> {
  const output = await outputOf(trail, state, request);
  const verdict = await trail.journal.write(state.id, (run): Verdict<RunState['messages'][number] | null> => {
    const { messages, end, start } = run.state;
    if (end) return { kind: 'stop', at: run.head };
    const message = messages[request.index];
    if (message && run.state.answers <= request.index)
      run.append('message.answered', {}, storeOutput(run, catalog, output));
    if (message) return { kind: 'done', value: message, at: run.head };

    if (!run.state.closed && run.state.idleAt === undefined) {
      const expiresAt = new Date(run.now + (start.data.idleTimeoutMs ?? 0)).toISOString();
      run.append('message.awaited', { expiresAt }, storeOutput(run, catalog, output));
    }
    const forMs = (run.state.idleAt ?? 0) - run.now;
    if (forMs > 0) return { kind: 'wait', on: WAKE_ON_MESSAGE, forMs, at: run.head };
    if (!run.state.closed) run.append('conversation.closed', { cause: 'idle' }, {});
    return { kind: 'done', value: null, at: run.head };
  });
  if (verdict.kind !== 'done') return verdict;
  const { value } = verdict;
  const text = value && request.withText ? await trail.content.read<string>(state.id, value.text) : undefined;
  return { ...verdict, value: value && { id: value.id, text } };
}

/** A launched process makes its own calls, so its workflow has only the end to wait for. */
export function awaitEnd({ journal }: Trail, { id }: RunState): Promise<Verdict<never>> {
  return journal.read(id, (run) =>
    run.end ? { kind: 'stop', at: headOf(run) } : { kind: 'wait', on: WAKE_ON_END, at: headOf(run) },
  );
}

/** Records the end of a run, and has its history archived once the workflow has closed. */
export async function conclude(
  trail: Trail,
  catalog: Catalog,
  state: RunState,
  conclusion: Conclusion,
  execution: string,
): Promise<Verdict<EndStatus>> {
  const end = await endOf(trail, catalog, state, conclusion);
  const lost = await lostContent(trail.content, state);
  return trail.journal.write(state.id, (run): Verdict<EndStatus> => {
    // A wait that has run out since the backup must not end a run before someone has looked at what it did meanwhile.
    if (run.state.pause?.type === 'run.restored' && !run.state.end)
      return { kind: 'wait', on: WAKE_ON_RESUME, at: run.head };
    const gaps =
      run.state.start.data.critical && !run.state.end && 'output' in end ? blockingGaps([run.state], lost) : [];
    if (gaps.length > 0) {
      if (run.state.pause?.type !== 'gaps.blocked') run.append('gaps.blocked', { gaps, next: 'completion' }, {});
      return { kind: 'wait', on: WAKE_ON_RESUME, at: run.head };
    }
    if (!run.state.end && 'output' in end) run.append('run.completed', {}, storeOutput(run, catalog, end.output));
    if (!run.state.end && 'error' in end)
      run.append('run.failed', { operationId: end.operationId }, { error: run.store(end.error) });
    run.enqueue({ kind: 'archive', execution });
    return { kind: 'done', value: run.state.end?.status as EndStatus, at: run.head };
  });
}

function storeOutput(run: RunWriter, { agents }: Catalog, output: unknown): { output: ContentRef | undefined } {
  run.mark(markedIn(agents.get(run.state.start.data.agent)?.agent.output, JSON.stringify(output ?? null)));
  return { output: run.storeOptional(output) };
}

async function endOf(
  trail: Trail,
  catalog: Catalog,
  state: RunState,
  conclusion: Conclusion,
): Promise<{ output: unknown } | { error: string; operationId?: string }> {
  if (conclusion.status === 'stopped') return { error: 'The workflow stopped.' };
  if (conclusion.status === 'failed') {
    const failed = state.operations.get(conclusion.operationId ?? '');
    const error =
      conclusion.message ??
      (await trail.content.readOptional<string>(state.id, failed?.error)) ??
      'The workflow failed.';
    return { error: cut(scrubText(error), limits.errorChars), operationId: failed?.operationId };
  }
  const output = await outputOf(trail, state, conclusion);
  // A model's answer has been through the schema already.
  const schema =
    conclusion.answer || state.start.data.undoes ? undefined : catalog.agents.get(state.start.data.agent)?.agent.output;
  const checked = schema ? await depict(schema, output) : { picture: output };
  return 'picture' in checked
    ? { output: checked.picture }
    : { error: `The workflow's result misses the agent's \`output\` schema. ${checked.problem}` };
}

export interface DecisionSignal extends Wake {
  name: 'approve' | 'deny';
  /** The same on every delivery of this signal's check. */
  key: string;
}

/** Anyone who reaches Temporal can send a signal. One that stands for no journaled decision is recorded as refused. */
export function checkSignal(run: RunWriter, { name, on, at, key }: DecisionSignal): void {
  const { votes = [], decision } = run.state.approvals.get(on ?? '') ?? {};
  const events = name === 'approve' ? votes : decision?.type === 'approval.denied' ? [decision] : [];
  const backed = at && holds(run.state, at) && events.some(({ seq }) => seq === at.seq);
  if (backed || run.state.refusedSignals.has(key)) return;
  const pending = [...run.state.approvals].find(([, { status }]) => status === 'pending');
  const fix = `A signal decides nothing. Use: ledgerun ${name} ${pending?.[0] ?? 'APPROVAL'}`;
  run.append('signal.refused', { signal: name, key, fix }, {}, SOMEONE_AT_TEMPORAL);
}

async function outputOf({ content }: Trail, state: RunState, { answer, output }: Output): Promise<unknown> {
  if (answer === undefined) return output;
  return answerOf(await content.read<StoredReply>(state.id, state.operations.get(answer)?.result as ContentRef));
}
