import type { Conclusion } from '../core/protocol.js';
import type { Steps } from './agent-loop.js';

export interface Undoing {
  /** 0 is the plan. */
  index: number;
}

/** Has the plan approved, and then reverses its writes one by one. One that is refused spares the others. */
export async function undoLoop(steps: Steps, from: Undoing): Promise<Conclusion> {
  for (let { index } = from; ; index++) {
    await steps.checkpoint({ index });
    const { succeeded, operationId, isLast } = await steps.undo(index);
    if (index === 0 && !succeeded) return { status: 'failed', operationId };
    if (isLast) return { status: 'completed' };
  }
}
