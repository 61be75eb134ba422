import type { JournalEvent } from '../../core/schemas/events.js';
import type { Service } from '../context.js';

/** Commits by this process are heard at once. Those by others are found by looking this often. */
const POLL_MS = 250;

/** Yields at once, and then whenever the run may have changed, until `signal` aborts. */
export async function* changes(
  { trail }: Pick<Service, 'trail'>,
  runId: string,
  signal: AbortSignal,
  { matters = () => true, pollMs }: { matters?(event: JournalEvent): boolean; pollMs?(): number | undefined },
): AsyncGenerator<void> {
  let news = false;
  let wake = (): void => {};
  const unsubscribe = trail.journal.subscribe(({ events }) => {
    if (!events.some(({ event }) => event.runId === runId && matters(event))) return;
    news = true;
    wake();
  });
  try {
    while (!signal.aborted) {
      news = false;
      yield;
      if (news) continue;
      let timer: NodeJS.Timeout | undefined;
      await new Promise<void>((resolve) => {
        wake = resolve;
        // On the same beat for everyone, so that all who wait share one query.
        const beatMs = pollMs?.() ?? POLL_MS;
        timer = setTimeout(resolve, beatMs - (Date.now() % beatMs));
      });
      clearTimeout(timer);
    }
  } finally {
    unsubscribe();
  }
}
