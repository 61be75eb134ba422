import { fileURLToPath } from 'node:url';
import { type NativeConnection, Worker } from '@temporalio/worker';
import { createActivities } from '../../activities/activities.js';
import { closeLostCalls } from '../../activities/gate/lost.js';
import { learnSecrets } from '../../activities/gate/scrub.js';
import { Gate } from '../../activities/gate.js';
import type { Log } from '../../core/log.js';
import type { Service } from '../../service/context.js';
import type { Couriers } from '../../service/courier.js';
import { archiveHistory, Terminations } from '../../service/histories.js';
import type { Temporal } from '../../service/temporal.js';
import { LEASE_RENEWAL_MS, Lease } from '../../trail/lease.js';
import type { Cleanup } from '../cleanup.js';
import { repeat } from '../repeat.js';

const BUNDLE = new URL('../../workflows/bundle.js', import.meta.url);
const REVOKE_POLL_MS = 250;
const TERMINATION_POLL_MS = 2000;

/** Runs workflows and their calls until `cleanup` stops it, which lets the calls that are out finish. */
export async function startWorker(
  { trail, catalog }: Service,
  temporal: Temporal,
  connection: NativeConnection,
  log: Log,
  cleanup: Cleanup,
): Promise<{ couriers: Couriers; running: Promise<void> }> {
  const lease = new Lease(trail.database);
  await lease.renew();
  cleanup.add(() => lease.release().catch(() => {}));
  cleanup.add(repeat('renew the lease', LEASE_RENEWAL_MS, log, () => lease.renew()));

  learnSecrets();
  const gate = new Gate(trail, lease, log);
  const terminations = new Terminations(trail, temporal);
  cleanup.add(() => gate.recorder.close());
  cleanup.add(repeat('look for revoked runs', REVOKE_POLL_MS, log, () => gate.inFlight.abortEnded()));
  cleanup.add(repeat('look for terminated workflows', TERMINATION_POLL_MS, log, () => terminations.record()));

  const worker = await Worker.create({
    connection,
    namespace: temporal.client.options.namespace,
    taskQueue: temporal.taskQueue,
    workflowBundle: { codePath: fileURLToPath(BUNDLE) },
    activities: createActivities(trail, gate, catalog, log),
    // Calls mostly wait for a vendor, so a worker can have many out.
    maxConcurrentActivityTaskExecutions: 500,
    // Few polls when idle: each one that a frozen worker holds open swallows a task until it times out.
    activityTaskPollerBehavior: { type: 'autoscaling', initial: 2 },
    maxCachedWorkflows: 1000,
    // How long a killed worker's runs wait for it before another worker gets them.
    stickyQueueScheduleToStartTimeout: '2s',
    maxHeartbeatThrottleInterval: '1s',
  });
  const running = worker.run();
  cleanup.add(async () => {
    if (worker.getState() === 'RUNNING') worker.shutdown();
    await running.catch(() => {});
  });

  const archive: Couriers['archive'] = async (runId, { execution }) => {
    if (!(await archiveHistory(trail, temporal, runId, execution))) return false;
    // Once a run has ended, no activity is left to close the calls of a worker that died.
    const ended = await trail.journal.read(runId, (run) => run.end !== undefined);
    return !ended || (await closeLostCalls(trail, lease, runId)) === 0;
  };
  return { couriers: { archive }, running };
}
