import type { Config } from '../core/definitions/config.js';
import type { Log } from '../core/log.js';
import { createApp } from '../server/app.js';
import type { Listener } from '../server/listen.js';
import { Courier } from '../service/courier.js';
import { type Temporal, temporalCouriers } from '../service/temporal.js';
import { catalogOf } from '../trail/catalog.js';
import { Trail, type TrailLocation } from '../trail/trail.js';
import { RUNTIME_VERSION } from '../trail/versions.js';
import { Cleanup } from './cleanup.js';
import { logEvents } from './log.js';
import { repeat } from './repeat.js';
import { connect } from './temporal/connect.js';
import type { TemporalSettings } from './temporal/settings.js';
import { startWorker } from './temporal/worker.js';

export interface RuntimeOptions {
  config: Config;
  store: TrailLocation;
  temporal: TemporalSettings;
  /** Default: one named after the store, so that two stores on one Temporal never take each other's work. */
  taskQueue?: string;
  /** Whether this process runs workflows and makes calls. */
  work: boolean;
  /** Where this process serves the API, if it does. */
  listener?: Listener;
  log: Log;
}

export interface Runtime {
  trail: Trail;
  temporal: Temporal;
  /** Rejects if a part dies. */
  failed: Promise<never>;
  /** Takes no more work, lets the calls that are out finish, and closes everything. */
  stop(): Promise<void>;
}

const OUTBOX_POLL_MS = 500;

/** One process of ledgerun. `dev`, `worker`, `serve` and the test runtime differ only in these options. */
export function startRuntime(options: RuntimeOptions): Promise<Runtime> {
  const { config, work, listener, log } = options;
  return Cleanup.guard(async (cleanup) => {
    const catalog = catalogOf(config);
    const trail = await Trail.open(options.store);
    cleanup.add(() => trail.close());
    trail.journal.subscribe((changes) => logEvents(log, changes));

    const { connection, client } = await connect(options.temporal, log);
    cleanup.add(() => connection.close());
    const temporal = { client, taskQueue: options.taskQueue ?? `ledgerun-${trail.id}`, eager: work };
    const service = { trail, catalog };
    const worker = work ? await startWorker(service, temporal, connection, log, cleanup) : undefined;

    const courier = new Courier(trail, { ...temporalCouriers(temporal), ...worker?.couriers }, log);
    cleanup.add(repeat('read the outbox', OUTBOX_POLL_MS, log, () => courier.deliverDue()));
    cleanup.add(() => courier.stop());
    if (listener) {
      listener.serve(createApp(service, RUNTIME_VERSION, log));
      cleanup.add(() => listener.close());
    }
    const failed = new Promise<never>((_, reject) => worker?.running.catch(reject));
    return { trail, temporal, failed, stop: cleanup.stop };
  });
}
