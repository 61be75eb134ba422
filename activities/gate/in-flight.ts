import type { Trail } from '../../trail/trail.js';
import { keepSecretsOf } from './scrub.js';

/** This worker's calls by run, so that the end of a run aborts them. */
export class InFlight {
  private readonly byRun = new Map<string, Map<AbortController, Promise<unknown>>>();

  constructor(private readonly trail: Trail) {
    trail.journal.subscribe(({ events }) => {
      for (const { event } of events) if (event.type === 'run.revoked') this.abort(event.runId);
    });
  }

  async track<T>(runId: string, work: (abort: AbortController) => Promise<T>): Promise<T> {
    const abort = new AbortController();
    const calls = this.byRun.get(runId) ?? new Map();
    const forgetSecrets = keepSecretsOf(runId);
    const working = work(abort);
    this.byRun.set(runId, calls.set(abort, working));
    try {
      return await working;
    } finally {
      forgetSecrets();
      calls.delete(abort);
      if (calls.size === 0) this.byRun.delete(runId);
    }
  }

  /** Waits for the calls that are out now. */
  async idle(): Promise<void> {
    await Promise.allSettled([...this.byRun.values()].flatMap((calls) => [...calls.values()]));
  }

  /** Finds the runs that other processes ended. Temporal's own cancellation would take a heartbeat or more. */
  async abortEnded(): Promise<void> {
    for (const runId of await this.trail.queries.ended([...this.byRun.keys()])) this.abort(runId);
  }

  private abort(runId: string): void {
    for (const abort of this.byRun.get(runId)?.keys() ?? [])
      abort.abort(new DOMException('The run has ended.', 'AbortError'));
  }
}
