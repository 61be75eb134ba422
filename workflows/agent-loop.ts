import { limits } from '../core/limits.js';
import {
  type Conclusion,
  type Done,
  type ModelRequest,
  type Reply,
  RUN_INPUT,
  type ToolRequest,
} from '../core/protocol.js';

/** What the loop needs of a run. Each call returns once its operation is resolved, and throws if the run ends. */
export interface Steps {
  model(step: string, request: ModelRequest): Promise<Reply>;
  tool(step: string, request: ToolRequest, quick: boolean): Promise<Done>;
  /** The id of message number `index`, or null when the conversation is over. */
  message(index: number, answer: string): Promise<string | null>;
  /** Step `index` of an undo. */
  undo(index: number): Promise<Done & { isLast: boolean }>;
  /** Waits until something else has ended the run. */
  end(): Promise<never>;
  /** From here until the next checkpoint, the workflow may at any time start anew with `turn`. */
  checkpoint(turn: object): Promise<void> | undefined;
}

/** All that the loop carries from one model call to the next. */
export interface Turn extends ModelRequest {
  number: number;
  messages: number;
  corrections: number;
}

export const firstTurn: Turn = { number: 1, add: [RUN_INPUT], messages: 0, corrections: 0 };

/** Asks the model, makes the calls that it wants, and asks again, until it answers. */
export async function agentLoop(steps: Steps, conversation: boolean, from: Turn): Promise<Conclusion> {
  for (let turn = from; ;) {
    await steps.checkpoint(turn);
    const { number, messages, corrections } = turn;
    const reply = await steps.model(`${number}`, { follows: turn.follows, add: turn.add });
    const follows = reply.operationId;
    if (!reply.succeeded || (reply.flawed && corrections === limits.corrections)) {
      return { status: 'failed', operationId: follows };
    }

    const next = { number: number + 1, follows, add: [], messages, corrections };
    if (reply.flawed) {
      turn = { ...next, corrections: corrections + 1 };
    } else if (reply.quick.length > 0) {
      const calls = reply.quick.map((quick, index) => steps.tool(`${number}.${index + 1}`, { follows, index }, quick));
      turn = { ...next, add: (await Promise.all(calls)).map(({ operationId }) => operationId) };
    } else {
      const message = conversation ? await steps.message(messages, follows) : null;
      if (message === null) return { status: 'completed', answer: follows };
      turn = { ...next, add: [message], messages: messages + 1, corrections: 0 };
    }
  }
}
