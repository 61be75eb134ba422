import type { Config } from '../../core/definitions/config.js';
import { limits } from '../../core/limits.js';
import { readBytes } from '../../replay/files.js';
import type { Replayed } from '../../replay/replay.js';
import type { TestRuntime, TestRuntimeOptions } from './test-runtime.js';

export type { Case, Expectations } from '../../core/schemas/cases.js';
export { assertRun, judge } from '../../replay/eval/criteria.js';
export type { Evaluation } from '../../replay/eval/suite.js';
export { type ScriptedCall, type ScriptedReply, type ScriptedTurn, scriptedModel } from './scripted-model.js';
export type { Replayed, TestRuntime, TestRuntimeOptions };

/** Starts the real runtime (Temporal, store, worker and API) on loopback. Call `stop` when done. */
export async function startTestRuntime(config: Config, options: TestRuntimeOptions = {}): Promise<TestRuntime> {
  // Loaded late, so that a config which only wants a scripted model stays quick to load.
  return (await import('./test-runtime.js')).start(config, options);
}

/** Throws unless the runs in these exports replay on `config` with no difference. It needs no server. */
export async function assertReplays(config: Config, files: string[]): Promise<Replayed[]> {
  const [{ replayOn }, { fromExport }] = await Promise.all([
    import('../temporal/replayer.js'),
    import('../../replay/sources.js'),
  ]);
  const recordings = await Promise.all(
    files.map(async (file) => fromExport(readBytes(file, limits.recordingBytes, 'Export a smaller run.'))),
  );
  const runs = await replayOn(
    config,
    recordings.map((recording) => ({ runId: recording.state.id, recording })),
  );
  const problems = runs.filter(({ status, message }) => status !== 'same' || message);
  if (problems.length > 0)
    throw new Error(
      problems
        .map(({ runId, step, message, diff }) => `${runId}${step ? `, step ${step}` : ''}: ${message}\n${diff}`)
        .join('\n'),
    );
  return runs;
}
