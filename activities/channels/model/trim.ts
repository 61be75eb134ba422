import type { Agent } from '../../../core/definitions/agent.js';
import type { RunInfo } from '../../../core/definitions/tool.js';
import type { Message } from '../../../core/schemas/messages.js';

/**
 * Applies the agent's `trim` hook. `json` records its choice, so that the exact prompt can be rebuilt: a list of
 * ranges `[from, to)` of the transcript, and of the messages that the hook made.
 */
export async function trim(
  agent: Agent,
  info: RunInfo,
  whole: Message[],
): Promise<{ messages: readonly Message[]; json?: string }> {
  if (!agent.trim) return { messages: whole };
  // The messages are cached for later calls, and a change made in place would go unrecorded.
  whole.forEach(freeze);
  const messages = await agent.trim([...whole], info);
  if (!Array.isArray(messages) || messages.length === 0) throw new Error('`trim` must return a list of messages.');
  const places = new Map(whole.map((message, index) => [message, index]));
  const choice: (Message | [number, number])[] = [];
  for (const message of messages) {
    const [index, last] = [places.get(message), choice.at(-1)];
    if (Array.isArray(last) && last[1] === index) last[1]++;
    else choice.push(index === undefined ? message : [index, index + 1]);
  }
  const json = JSON.stringify(choice);
  return { messages, json: json === `[[0,${whole.length}]]` ? undefined : json };
}

function freeze(value: unknown): void {
  if (typeof value === 'object' && value !== null && !Object.isFrozen(value))
    Object.values(Object.freeze(value)).forEach(freeze);
}
