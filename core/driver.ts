import type { Progress } from './protocol.js';

export interface Drive<T> {
  attempt(attempt: number): Promise<Progress<T>>;
  sleep(ms: number): Promise<void>;
  /** Returns when woken for `on`, also if that happened during the last attempt, or after `forMs`. */
  wait(on: string, forMs?: number): Promise<void>;
}

/** Takes one operation through its retries and waits. The gate decides each; this only obeys. */
export async function drive<T>(io: Drive<T>): Promise<Extract<Progress<T>, { kind: 'done' | 'stop' }>> {
  let attempt = 1;
  for (;;) {
    const progress = await io.attempt(attempt);
    if (progress.kind === 'retry') {
      attempt = progress.attempt;
      if (progress.afterMs > 0) await io.sleep(progress.afterMs);
    } else if (progress.kind === 'wait') {
      await io.wait(progress.on, progress.forMs);
    } else {
      return progress;
    }
  }
}
