/** What a start has acquired so far, to be released in reverse: on failure at once, else on `stop`. */
export class Cleanup {
  private readonly steps: (() => unknown)[] = [];
  private stopping: Promise<void> | undefined;

  static async guard<T>(start: (cleanup: Cleanup) => Promise<T>): Promise<T> {
    const cleanup = new Cleanup();
    try {
      return await start(cleanup);
    } catch (error) {
      await cleanup.stop().catch(() => {});
      throw error;
    }
  }

  add(step: () => unknown): void {
    this.steps.push(step);
  }

  /** Does every step, even after one has failed, and then throws the first failure. */
  readonly stop = (): Promise<void> => {
    this.stopping ??= (async () => {
      const failures: unknown[] = [];
      for (const step of this.steps.reverse()) await (async () => step())().catch((error) => failures.push(error));
      if (failures.length > 0) throw failures[0];
    })();
    return this.stopping;
  };
}
