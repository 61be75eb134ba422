/** What both contenders do: a scripted model that calls one read tool each turn, and then answers. */
export interface Workload {
  runs: number;
  turns: number;
  modelMs: number;
  resultBytes: number;
}

export const workloads = {
  throughput: { runs: 64, turns: 10, modelMs: 100, resultBytes: 600 },
  long: { runs: 1, turns: 100, modelMs: 0, resultBytes: 4096 },
} satisfies Record<string, Workload>;

export interface Measurement {
  /** From the first launch until the caller has every answer. */
  seconds: number;
  /** The same, until all work that the runs left behind is done too. */
  settledSeconds: number;
  /** Model and tool calls that were really made. */
  calls: number;
  historyBytes: number;
}

export const instructions = 'Follow the policy, look each order up, and answer briefly. '.repeat(105).slice(0, 6144);

export function resultOf(turn: number, bytes: number): string {
  return `Order ${turn} has shipped. `.repeat(bytes).slice(0, bytes);
}

/** Answers the parent process, which sends one workload at a time. */
export function serveWorkloads<Given = Workload, Result = Measurement>(
  measure: (workload: Given) => Promise<Result>,
): void {
  process.on('message', async (workload: Given) => process.send?.(await measure(workload)));
  process.on('disconnect', () => process.exit());
  process.send?.('ready');
}

export function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)] as number;
}
