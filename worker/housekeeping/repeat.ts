import { messageOf } from '../../core/errors.js';
import type { Log } from '../../core/log.js';

/** Node fires a longer timer at once. */
const MAX_TIMER_MS = 2 ** 31 - 1;

/** Does `work` again and again, `ms` apart. A streak of failures is logged once. Returns a function that ends it. */
export function repeat(name: string, ms: number, log: Log, work: () => Promise<unknown>): () => Promise<void> {
  let stopped = false;
  let failing = false;
  let running: Promise<void> | undefined;
  const round = async (): Promise<void> => {
    try {
      await work();
      failing = false;
    } catch (error) {
      if (!failing && !stopped) log.warn({}, `Cannot ${name}, and will keep trying: ${messageOf(error)}`);
      failing = true;
    }
    if (!stopped) timer.refresh();
  };
  const timer = setTimeout(
    () => {
      running = round();
    },
    Math.min(ms, MAX_TIMER_MS),
  );
  return async () => {
    stopped = true;
    clearTimeout(timer);
    await running;
  };
}

/** The same, and once more at the end, so that a clean stop leaves nothing out. */
export function repeatToTheEnd(name: string, ms: number, log: Log, work: () => Promise<unknown>): () => Promise<void> {
  const stop = repeat(name, ms, log, work);
  return async () => {
    await stop();
    await work().catch((error) => log.error({}, `Cannot ${name} before stopping: ${messageOf(error)}`));
  };
}
