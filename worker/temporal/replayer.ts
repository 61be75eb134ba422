import { url as inspectorUrl } from 'node:inspector';
import { availableParallelism } from 'node:os';
import type { Config } from '../../core/definitions/config.js';
import { allAgents } from '../../core/definitions/config.js';
import { type Replayed, replay, type Subject } from '../../replay/replay.js';
import { createLog } from '../log.js';
import { workflowBundle } from './bundle.js';
import { FAILURE_CONVERTER } from './codec.js';
import { installRuntime } from './connect.js';
import { workerClassFor } from './worker.js';

interface Options {
  recorded?: boolean;
  /** Temporal's replayer takes one history at a time and mostly waits for its own threads, so many runs get several. */
  many?: boolean;
  onRun?(run: Replayed): Promise<void>;
}

const MAX_REPLAYERS = 6;

/** Replays runs on the bundle that a worker with this config would run. */
export async function replayOn(
  config: Config | undefined,
  subjects: AsyncIterableIterator<Subject> | Subject[],
  { recorded, many, onRun }: Options = {},
): Promise<Replayed[]> {
  installRuntime(createLog('silent'));
  const hasWorkflows = config !== undefined && allAgents(config).some(({ workflow }) => workflow);
  const dataConverter = hasWorkflows ? { failureConverterPath: FAILURE_CONVERTER } : undefined;
  const worker = {
    workflowBundle: await workflowBundle(config ?? { agents: [] }, dataConverter?.failureConverterPath),
    dataConverter,
    // This runs workflows on the main thread and without a deadline, so that breakpoints hold.
    debugMode: inspectorUrl() !== undefined,
  };
  const workerClass = workerClassFor(hasWorkflows);
  const runs: Replayed[] = [];
  const replayer = async (): Promise<void> => {
    for await (const run of replay(subjects, { config, recorded, worker, workerClass })) {
      runs.push(run);
      await onRun?.(run);
    }
  };
  const length = many && !worker.debugMode ? Math.min(MAX_REPLAYERS, availableParallelism() + 1) : 1;
  await Promise.all(Array.from({ length }, replayer));
  return runs;
}
