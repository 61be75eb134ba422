import { scrubText } from '../activities/gate/scrub.js';
import { Toolbox } from '../activities/toolbox.js';
import type { Config } from '../core/definitions/config.js';
import type { Log } from '../core/log.js';
import { createApp } from '../server/app.js';
import { SignInCodes } from '../server/console/sign-in.js';
import { Asks } from '../server/gateway/asks.js';
import type { Listener } from '../server/listen.js';
import { AccessLog } from '../service/access/access-log.js';
import { RateLimit } from '../service/access/rate.js';
import type { Service } from '../service/context.js';
import { Courier } from '../service/temporal/courier.js';
import { type Temporal, temporalCouriers } from '../service/temporal/couriers.js';
import { Stalls } from '../service/temporal/stalls.js';
import { announceLimits } from '../trail/acts/queues.js';
import { catalogOf } from '../trail/catalog.js';
import { Trail, type TrailLocation } from '../trail/trail.js';
import { RUNTIME_VERSION } from '../trail/versions.js';
import type { Cleanup } from './cleanup.js';
import { keepAttendance } from './housekeeping/attendance.js';
import { openGate } from './housekeeping/gate.js';
import { repeat } from './housekeeping/repeat.js';
import { keepTelemetry } from './housekeeping/telemetry.js';
import { keepTrust } from './housekeeping/trust.js';
import { logEvents } from './log.js';
import { privatePaths } from './private-paths.js';
import { type Engine, startEngine } from './temporal/engine.js';

export interface HostOptions {
  config: Config;
  store: TrailLocation;
  /** Default: one named after the store, so that two stores on one Temporal never take each other's work. */
  taskQueue?: string;
  /** Whether this process runs workflows and makes calls. */
  work: boolean;
  /** Where this process serves the API, if it does. */
  listener?: Listener;
  /** For links that sign someone in to the console. */
  codes?: SignInCodes;
  log: Log;
}

const OUTBOX_POLL_MS = 500;

export const defaultTaskQueue = (storeId: string): string => `ledgerun-${storeId}`;

/** All of a ledgerun process but Temporal's worker, which may be ours or a team's own. */
export async function startHost(
  options: HostOptions,
  client: Temporal['client'],
  cleanup: Cleanup,
): Promise<{
  trail: Trail;
  temporal: Temporal;
  service: Service;
  leaseId: string;
  beginClosing(): void;
  engine?: Engine;
}> {
  const { work, listener, log } = options;
  const catalog = catalogOf(options.config);
  const trail = await Trail.open(options.store);
  cleanup.add(() => trail.close());
  trail.journal.subscribe((changes) => logEvents(log, changes));

  // In this order, a stop seals the last events and then sends their spans.
  await keepTelemetry(trail, { url: listener?.url, ...options.config }, log, cleanup);
  keepTrust(trail, options.config, log, cleanup);
  const temporal = { client, taskQueue: options.taskQueue ?? defaultTaskQueue(trail.id), eager: work };
  const toolbox = new Toolbox(trail, log);
  const opened = await openGate({ trail, catalog, toolbox }, log, cleanup, work);
  const stage = { trail, catalog, toolbox, privatePaths: privatePaths(options.store, options.config) };
  if (work) await announceLimits(trail, options.config);
  const engine = work ? startEngine(stage, opened, temporal, log, cleanup) : undefined;
  const courier = new Courier(trail, { ...temporalCouriers(trail, temporal), ...engine?.couriers }, log);
  cleanup.add(repeat('read the outbox', OUTBOX_POLL_MS, log, () => courier.deliverDue()));
  cleanup.add(() => courier.stop());
  const closing = new AbortController();
  const service = {
    ...stage,
    scrub: scrubText,
    access: new AccessLog(trail.journal),
    rate: new RateLimit(options.config.requestsPerMinute),
    stalls: new Stalls(trail.journal, temporal),
    closing: closing.signal,
    hasLease: () => opened.lease.isHeld(),
  };
  const asks = listener && new Asks(stage, opened.gate, await keepAttendance(trail, opened.lease, log, cleanup));
  if (asks) listener.serve(createApp(service, asks, options.codes ?? new SignInCodes(), RUNTIME_VERSION, log));
  cleanup.add(async () => {
    closing.abort();
    // A launched process still gets the answer to a call that is out.
    await opened.gate.inFlight.idle();
    await listener?.close();
    await asks?.close();
  });
  return { trail, temporal, service, leaseId: opened.lease.id, beginClosing: () => closing.abort(), engine };
}
