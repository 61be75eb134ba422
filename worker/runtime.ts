import type { Service } from '../service/context.js';
import type { Temporal } from '../service/temporal/couriers.js';
import type { Trail } from '../trail/trail.js';
import { Cleanup } from './cleanup.js';
import { type HostOptions, startHost } from './host.js';
import { workflowBundle } from './temporal/bundle.js';
import { connect } from './temporal/connect.js';
import type { TemporalSettings } from './temporal/settings.js';
import { workerClassFor } from './temporal/worker.js';

export interface RuntimeOptions extends HostOptions {
  temporal: TemporalSettings;
}

export interface Runtime {
  trail: Trail;
  temporal: Temporal;
  service: Service;
  /** Names this process in the events of its calls. */
  leaseId: string;
  /** Rejects if a part dies. */
  failed: Promise<never>;
  /** Takes no more work, lets the calls that are out finish, and closes everything. */
  stop(): Promise<void>;
}

/** One process of ledgerun. `dev`, `worker`, `serve` and the test runtime differ only in these options. */
export function startRuntime(options: RuntimeOptions): Promise<Runtime> {
  return Cleanup.guard(async (cleanup) => {
    const { connection, client } = await connect(options.temporal, options.log);
    cleanup.add(() => connection.close());
    const { engine, beginClosing, ...host } = await startHost(options, client, cleanup);
    const runtime = { ...host, failed: new Promise<never>(() => {}), stop: cleanup.stop };
    if (!engine) return runtime;

    const { activities, dataConverter } = engine;
    const worker = await workerClassFor(dataConverter !== undefined).create({
      connection,
      namespace: client.options.namespace,
      taskQueue: host.temporal.taskQueue,
      workflowBundle: await workflowBundle(options.config, dataConverter?.failureConverterPath),
      activities,
      dataConverter,
      // Calls mostly wait for a vendor, so a worker can have many out.
      maxConcurrentActivityTaskExecutions: 500,
      // Few polls when idle: each one that a frozen worker holds open swallows a task until it times out.
      activityTaskPollerBehavior: { type: 'autoscaling', initial: 2 },
      // Each takes about 200 KB, also while it only waits. One that is not kept is replayed when it moves.
      maxCachedWorkflows: options.config.cachedWorkflows ?? 400,
      // How long a killed worker's runs wait for it before another worker gets them.
      stickyQueueScheduleToStartTimeout: '1s',
      maxHeartbeatThrottleInterval: '1s',
    });
    const running = worker.run();
    cleanup.add(async () => {
      beginClosing();
      if (worker.getState() === 'RUNNING') worker.shutdown();
      await running.catch(() => {});
    });
    return { ...runtime, failed: running.then(() => runtime.failed) };
  });
}
