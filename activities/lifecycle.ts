import {
  type Conclusion,
  type EndStatus,
  type Position,
  type Verdict,
  WAKE_ON_MESSAGE,
  type Wake,
} from '../core/protocol.js';
import type { ContentRef } from '../core/schemas/events.js';
import { holds, type RunState } from '../core/state/run.js';
import type { RunWriter } from '../trail/journal/run-writer.js';
import { SOMEONE_AT_TEMPORAL } from '../trail/revoke.js';
import type { Trail } from '../trail/trail.js';
import { answerOf, type StoredReply } from './channels/reply.js';

/** The run's next message, by its number, or nothing once the conversation is over. */
export async function receive(
  trail: Trail,
  state: RunState,
  index: number,
  answer: string,
): Promise<Verdict<string | null>> {
  const output = await outputOf(trail, state, answer);
  return trail.journal.write(state.id, (run): Verdict<string | null> => {
    const { messages, end, start } = run.state;
    if (end) return { kind: 'stop', at: run.head };
    const message = messages[index];
    if (message) return { kind: 'done', value: message.id, at: run.head };

    if (!run.state.closed && run.state.idleAt === undefined) {
      const expiresAt = new Date(run.now + (start.data.idleTimeoutMs ?? 0)).toISOString();
      run.append('message.awaited', { expiresAt }, { output: run.storeOptional(output) });
    }
    const forMs = (run.state.idleAt ?? 0) - run.now;
    if (forMs > 0) return { kind: 'wait', on: WAKE_ON_MESSAGE, forMs, at: run.head };
    if (!run.state.closed) run.append('conversation.closed', { cause: 'idle' }, {});
    return { kind: 'done', value: null, at: run.head };
  });
}

/** Records the end of a run, and has its history archived once the workflow has closed. */
export async function conclude(
  trail: Trail,
  state: RunState,
  conclusion: Conclusion,
  execution: string,
): Promise<Verdict<EndStatus>> {
  const output = conclusion.status === 'completed' ? await outputOf(trail, state, conclusion.answer) : undefined;
  const failed = conclusion.status === 'failed' ? state.operations.get(conclusion.operationId) : undefined;
  const error = await trail.content.readOptional(state.id, failed?.error);
  return trail.journal.write(state.id, (run): Verdict<EndStatus> => {
    if (!run.state.end && conclusion.status === 'completed') {
      run.append('run.completed', {}, { output: run.storeOptional(output) });
    } else if (!run.state.end) {
      const content = { error: run.store(error ?? 'The workflow stopped.') };
      run.append('run.failed', { operationId: failed?.operationId }, content);
    }
    run.enqueue({ kind: 'archive', execution });
    return { kind: 'done', value: run.state.end?.status as EndStatus, at: run.head };
  });
}

export interface DecisionSignal extends Wake {
  name: 'approve' | 'deny';
  /** The same on every delivery of this signal's check. */
  key: string;
}

/** Anyone who reaches Temporal can send a signal. One that stands for no journaled decision is recorded as refused. */
export function checkSignal(run: RunWriter, { name, on, at, key }: DecisionSignal): void {
  const decision = run.state.approvals.get(on ?? '')?.decision;
  const type = name === 'approve' ? 'approval.approved' : 'approval.denied';
  const backed = decision?.type === type && decision.seq === at?.seq && holds(run.state, at as Position);
  if (backed || run.state.refusedSignals.has(key)) return;
  const pending = [...run.state.approvals].find(([, { status }]) => status === 'pending');
  const fix = `A signal decides nothing. Use: ledgerun ${name} ${pending?.[0] ?? 'APPROVAL'}`;
  run.append('signal.refused', { signal: name, key, fix }, {}, SOMEONE_AT_TEMPORAL);
}

async function outputOf({ content }: Trail, state: RunState, answer: string | undefined): Promise<unknown> {
  if (answer === undefined) return undefined;
  return answerOf(await content.read<StoredReply>(state.id, state.operations.get(answer)?.result as ContentRef));
}
