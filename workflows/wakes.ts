import { condition } from '@temporalio/workflow';
import type { Wake } from '../core/protocol.js';

const ANYTHING = '*';

/** Counts the signals that wake a workflow, so that one which comes while an attempt is out is not lost. */
export class Wakes {
  count = 0;
  /** The count at which each wait was last woken. */
  private readonly woken = new Map<string, number>();
  /** What each operation last waited for. That stands while it asks again, since it may be told to wait on. */
  private readonly waiters = new Map<object, string>();

  /** News that nobody waits for may mean that journal and workflow disagree, so then everyone asks again. */
  ring({ on }: Wake): void {
    const isAwaited = [...this.waiters.values()].some((awaited) => awaited === on);
    this.woken.set(on && isAwaited ? on : ANYTHING, ++this.count);
  }

  /** Returns once `on` has been woken since the count was `seen`, or `orElse` holds, or `ms` have passed. */
  async wait(waiter: object, on: string, seen: number, orElse: () => boolean, ms: number | undefined): Promise<void> {
    // While it asked again, news of its last wait woke nobody else.
    const keys = [on, this.waiters.get(waiter) ?? on, ANYTHING];
    const isOver = (): boolean => orElse() || keys.some((key) => (this.woken.get(key) ?? 0) > seen);
    this.waiters.set(waiter, on);
    if (!isOver()) await (ms === undefined ? condition(isOver) : condition(isOver, ms));
  }

  forget(waiter: object): void {
    this.waiters.delete(waiter);
  }
}

/** Anyone who reaches Temporal can send a signal, with any payload. */
export function sanitize(payload: unknown): Wake {
  const { on, at } = (payload ?? {}) as Wake;
  const isId = (text: unknown): text is string => typeof text === 'string' && /^\w{1,64}$/.test(text);
  return {
    on: isId(on) ? on : undefined,
    at: Number.isInteger(at?.seq) && isId(at?.hash) ? { seq: at.seq, hash: at.hash } : undefined,
  };
}
