import type { Config } from '../../core/definitions/config.js';
import type { TestRuntime, TestRuntimeOptions } from './test-runtime.js';

export { type ScriptedCall, type ScriptedReply, type ScriptedTurn, scriptedModel } from './scripted-model.js';
export type { TestRuntime, TestRuntimeOptions };

/** Starts the real runtime (Temporal, store, worker and API) on loopback. Call `stop` when done. */
export async function startTestRuntime(config: Config, options: TestRuntimeOptions = {}): Promise<TestRuntime> {
  // Loaded late, so that a config which only wants a scripted model stays quick to load.
  return (await import('./test-runtime.js')).start(config, options);
}
