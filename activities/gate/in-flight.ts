import type { Trail } from '../../trail/trail.js';

/** This worker's calls by run, so that the end of a run aborts them. */
export class InFlight {
  private readonly byRun = new Map<string, Set<AbortController>>();

  constructor(private readonly trail: Trail) {
    trail.journal.subscribe(({ events }) => {
      for (const { event } of events) if (event.type === 'run.revoked') this.abort(event.runId);
    });
  }

  async track<T>(runId: string, work: (abort: AbortController) => Promise<T>): Promise<T> {
    const abort = new AbortController();
    const calls = this.byRun.get(runId) ?? new Set();
    this.byRun.set(runId, calls.add(abort));
    try {
      return await work(abort);
    } finally {
      calls.delete(abort);
      if (calls.size === 0) this.byRun.delete(runId);
    }
  }

  /** Finds the runs that other processes ended. Temporal's own cancellation would take a heartbeat or more. */
  async abortEnded(): Promise<void> {
    for (const runId of await this.trail.queries.ended([...this.byRun.keys()])) this.abort(runId);
  }

  private abort(runId: string): void {
    for (const abort of this.byRun.get(runId) ?? []) abort.abort(new DOMException('The run has ended.', 'AbortError'));
  }
}
