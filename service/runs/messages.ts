import { LedgerunError } from '../../core/errors.js';
import { limits } from '../../core/limits.js';
import { WAKE_ON_MESSAGE } from '../../core/protocol.js';
import type { RunView } from '../../core/schemas/views.js';
import type { RunState } from '../../core/state/run.js';
import { actorOf } from '../../trail/identities.js';
import { newId } from '../../trail/ids.js';
import { type Context, requireOpen } from '../context.js';
import { changeRun } from './views.js';

/** The agent reads the message after its current answer. */
export function sendMessage(context: Context, runId: string, text: string): Promise<RunView> {
  const messageId = newId('msg');
  return changeRun(context, runId, (run) => {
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
  return changeRun(context, runId, (run) => {
    requireConversation(run.state);
    if (run.state.closed) return;
    requireOpen(run.state);
    run.append('conversation.closed', { cause: 'request' }, {}, actorOf(context.caller));
    run.enqueue({ kind: 'signal', name: 'wake', wake: { on: WAKE_ON_MESSAGE } });
  });
}

function requireConversation({ id, start: { data } }: RunState): void {
  if (data.idleTimeoutMs !== null) return;
  throw new LedgerunError(
    'conflict',
    `${id} is not a conversation. Give agent "${data.agent}" \`conversation: true\`.`,
  );
}
