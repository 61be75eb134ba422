import { url as inspectorUrl } from 'node:inspector';
import type { Config } from '../../core/definitions/config.js';
import { allAgents } from '../../core/definitions/config.js';
import { type Replayed, replay, type Subject } from '../../replay/replay.js';
import { createLog } from '../log.js';
import { workflowBundle } from './bundle.js';
import { FAILURE_CONVERTER } from './codec.js';
import { installRuntime } from './connect.js';

/** Replays runs on the bundle that a worker with this config would run. */
export async function* replayOn(
  config: Config | undefined,
  subjects: AsyncIterable<Subject> | Iterable<Subject>,
  recorded = false,
): AsyncGenerator<Replayed> {
  installRuntime(createLog('silent'));
  const hasWorkflows = config !== undefined && allAgents(config).some(({ workflow }) => workflow);
  const dataConverter = hasWorkflows ? { failureConverterPath: FAILURE_CONVERTER } : undefined;
  const worker = {
    workflowBundle: await workflowBundle(config ?? { agents: [] }, dataConverter?.failureConverterPath),
    dataConverter,
    // This runs workflows on the main thread and without a deadline, so that breakpoints hold.
    debugMode: inspectorUrl() !== undefined,
  };
  yield* replay(subjects, { config, recorded, worker });
}
