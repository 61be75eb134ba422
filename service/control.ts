import { describeShortfall, shortfall, withSettings } from '../core/decisions/budget.js';
import { LedgerunError } from '../core/errors.js';
import { limits } from '../core/limits.js';
import { WAKE_ON_MESSAGE, WAKE_ON_RESUME } from '../core/protocol.js';
import type { ResumeRequest } from '../core/schemas/requests.js';
import type { RunView } from '../core/schemas/views.js';
import type { RunState } from '../core/state/run.js';
import { actorOf } from '../trail/identities.js';
import { newId } from '../trail/ids.js';
import type { RunWriter } from '../trail/journal/run-writer.js';
import { revoke } from '../trail/revoke.js';
import { type Context, requireOpen, writeRun } from './context.js';
import { describePause, readRunView, snapshot } from './runs.js';

/** Once this returns, no call is admitted for the run. Revoking twice is harmless. */
export function revokeRun(context: Context, runId: string, reason?: string): Promise<RunView> {
  return change(context, runId, (run) => {
    if (run.state.end?.status === 'revoked') return;
    requireOpen(run.state);
    revoke(run, 'api', actorOf(context.caller), reason);
    run.enqueue({ kind: 'signal', name: 'revoke', wake: { at: run.head } });
  });
}

/** Lets a paused run go on. The limits in `budget` replace the run's own. */
export function resumeRun(context: Context, runId: string, request: ResumeRequest): Promise<RunView> {
  return change(context, runId, (run) => {
    const { pause } = run.state;
    requireOpen(run.state);
    if (!pause && !request.budget)
      throw new LedgerunError('conflict', `${runId} is not paused, so there is nothing to resume.`);
    if (pause?.type === 'journal.diverged') throw new LedgerunError('conflict', describePause(pause));
    const budget = withSettings(run.state.budget, request.budget);
    const lacking = pause && shortfall(run.state, budget, pause.data.limit === 'steps' ? 1 : 0, run.now);
    if (lacking)
      throw new LedgerunError('conflict', `${describeShortfall(lacking)} Give a higher "${lacking.limit}" limit.`);
    run.append('run.resumed', { budget }, { reason: run.storeOptional(request.reason) }, actorOf(context.caller));
    run.enqueue({ kind: 'signal', name: 'wake', wake: { on: WAKE_ON_RESUME } });
  });
}

/** The agent reads the message after its current answer. */
export function sendMessage(context: Context, runId: string, text: string): Promise<RunView> {
  const messageId = newId('msg');
  return change(context, runId, (run) => {
    if (run.state.messages.some(({ id }) => id === messageId)) return;
    requireConversation(run.state);
    requireOpen(run.state);
    if (run.state.closed) throw new LedgerunError('conflict', `The conversation ${runId} is closed. Launch a new run.`);
    if (run.state.messages.length >= limits.messagesPerRun) {
      throw new LedgerunError('conflict', `A conversation takes ${limits.messagesPerRun} messages. Launch a new run.`);
    }
    run.append('message.received', { messageId }, { text: run.store(text, 'transcript') }, actorOf(context.caller));
    run.enqueue({ kind: 'signal', name: 'wake', wake: { on: WAKE_ON_MESSAGE } });
  });
}

/** The run completes once it has answered the messages that it already has. */
export function closeConversation(context: Context, runId: string): Promise<RunView> {
  return change(context, runId, (run) => {
    requireConversation(run.state);
    if (run.state.closed) return;
    requireOpen(run.state);
    run.append('conversation.closed', { cause: 'request' }, {}, actorOf(context.caller));
    run.enqueue({ kind: 'signal', name: 'wake', wake: { on: WAKE_ON_MESSAGE } });
  });
}

async function change(context: Context, runId: string, work: (run: RunWriter) => void): Promise<RunView> {
  const changed = await writeRun(context, runId, (run) => {
    work(run);
    return snapshot(run.state);
  });
  return readRunView(context, changed);
}

function requireConversation({ id, start: { data } }: RunState): void {
  if (data.idleTimeoutMs !== null) return;
  throw new LedgerunError(
    'conflict',
    `${id} is not a conversation. Give agent "${data.agent}" \`conversation: true\`.`,
  );
}
