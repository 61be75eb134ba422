import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type Client, createClient, type LaunchRequest, type RunView } from '../../client/index.js';
import { type Config, defineConfig } from '../../core/definitions/config.js';
import type { Trajectory } from '../../core/definitions/criteria.js';
import type { Case } from '../../core/schemas/cases.js';
import { readCases } from '../../replay/eval/cases.js';
import { withJudges } from '../../replay/eval/judges.js';
import { type Evaluation, evaluate, type SuiteOptions } from '../../replay/eval/suite.js';
import { type ForkOptions, fork } from '../../replay/fork.js';
import { fromStore } from '../../replay/sources.js';
import { trajectoryOf } from '../../replay/trajectory.js';
import { DEFAULT_TENANT } from '../../trail/identities.js';
import { Cleanup } from '../cleanup.js';
import { type Dev, startDev } from '../dev.js';
import { createLog } from '../log.js';

export interface TestRuntimeOptions {
  /** A Temporal server to share between tests. Default: one of its own. TEMPORAL_ADDRESS is never used. */
  temporalAddress?: string;
  /** An empty PostgreSQL database. Default: SQLite. */
  databaseUrl?: string;
  /** Keeps the data, so that another runtime can go on from it. Default: a folder that `stop` removes. */
  folder?: string;
}

export interface TestRuntime extends Omit<Dev, 'failed'> {
  client: Client;
  /** A client for someone else, to test roles and quorums. */
  clientOf(name: string, roles?: string[], tenant?: string): Promise<Client>;
  /** Launches a run, and waits until it has ended or needs a person. */
  run(agent: string, input: LaunchRequest['input'], options?: Partial<LaunchRequest>): Promise<RunView>;
  /** What a run did, for `assertRun` and your own assertions. */
  trajectory(runId: string): Promise<Trajectory>;
  /** Forks one of this runtime's runs, and waits for the fork's end. */
  fork(runId: string, options: ForkOptions): Promise<Trajectory>;
  /** Runs cases, or those in a file or folder. */
  evaluate(cases: string | Case[], options?: SuiteOptions): Promise<Evaluation>;
}

export function start(config: Config, options: TestRuntimeOptions): Promise<TestRuntime> {
  return Cleanup.guard(async (cleanup) => {
    const folder = options.folder ?? mkdtempSync(join(tmpdir(), 'ledgerun-'));
    if (!options.folder) cleanup.add(() => rmSync(folder, { recursive: true, force: true }));
    const { failed: _, ...dev } = await startDev({
      config: withJudges(defineConfig(config)),
      folder,
      store: { database: options.databaseUrl ?? join(folder, 'ledgerun.db'), keyFile: join(folder, 'keys.json') },
      port: 0,
      temporal: options.temporalAddress ? { address: options.temporalAddress } : undefined,
      log: createLog('error'),
    });
    cleanup.add(dev.stop);
    const client = createClient(dev);
    const run: TestRuntime['run'] = async (agent, input, more) =>
      client.runs.wait((await client.runs.launch({ agent, input, ...more })).id);
    const clientOf: TestRuntime['clientOf'] = async (name, roles, tenant = DEFAULT_TENANT) =>
      createClient({
        url: dev.url,
        token: await dev.trail.identities.createToken({ tenant, name, kind: 'person', roles }),
      });
    return {
      ...dev,
      clientOf,
      client,
      run,
      stop: cleanup.stop,
      trajectory: async (runId) => trajectoryOf(await fromStore(dev.trail, runId)),
      fork: async (runId, options) => trajectoryOf(await fork(dev.service, await fromStore(dev.trail, runId), options)),
      evaluate: async (cases, options) =>
        evaluate(dev.service, typeof cases === 'string' ? readCases([cases]) : cases, options),
    };
  });
}
