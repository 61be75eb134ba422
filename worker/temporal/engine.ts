import type { DataConverter } from '@temporalio/common';
import { createActivities } from '../../activities/activities.js';
import { closeLostCalls } from '../../activities/gate/lost.js';
import { learnSecrets } from '../../activities/gate/scrub.js';
import { Gate } from '../../activities/gate.js';
import type { Log } from '../../core/log.js';
import { ACTIVITY_PREFIX } from '../../core/protocol.js';
import type { Service } from '../../service/context.js';
import type { Couriers } from '../../service/courier.js';
import { archiveHistory, Terminations } from '../../service/histories.js';
import type { Temporal } from '../../service/temporal.js';
import { LEASE_RENEWAL_MS, Lease } from '../../trail/lease.js';
import type { Cleanup } from '../cleanup.js';
import { repeat } from '../repeat.js';
import { dataConverterOf } from './codec.js';

/** What a Temporal worker needs to run agents. */
export interface Engine {
  activities: Record<string, unknown>;
  /** Set if any agent has a workflow of its own. */
  dataConverter: DataConverter | undefined;
  couriers: Couriers;
}

const REVOKE_POLL_MS = 250;
const TERMINATION_POLL_MS = 2000;

/** Opens the gate, and starts the housekeeping that goes with it. */
export async function startEngine(
  { trail, catalog }: Service,
  temporal: Temporal,
  log: Log,
  cleanup: Cleanup,
): Promise<Engine> {
  const lease = new Lease(trail.database);
  await lease.renew();
  cleanup.add(() => lease.release().catch(() => {}));
  cleanup.add(repeat('renew the lease', LEASE_RENEWAL_MS, log, () => lease.renew()));

  learnSecrets();
  const gate = new Gate(trail, lease, catalog.config, log);
  const terminations = new Terminations(trail, temporal);
  cleanup.add(() => gate.recorder.close());
  cleanup.add(repeat('look for revoked runs', REVOKE_POLL_MS, log, () => gate.inFlight.abortEnded()));
  cleanup.add(repeat('look for terminated workflows', TERMINATION_POLL_MS, log, () => terminations.record()));

  const couriers: Couriers = {
    async archive(runId, { execution }) {
      if (!(await archiveHistory(trail, temporal, runId, execution))) return false;
      const { ended, streamed } = await trail.journal.read(runId, (run) => ({
        ended: run.end,
        streamed: run.start.data.stream,
      }));
      if (ended && streamed) await trail.texts.clear(runId);
      // Once a run has ended, no activity is left to close the calls of a worker that died.
      return !ended || (await closeLostCalls(trail, lease, runId)) === 0;
    },
    async release(_runId, { queue, lock }) {
      await trail.journal.transact({ runs: [], locks: [lock] }, ({ shared }) => shared.release(queue, 'first'));
      return true;
    },
  };
  const activities = Object.entries(createActivities(trail, gate, catalog, log)).map(([name, work]) => [
    ACTIVITY_PREFIX + name,
    work,
  ]);
  const hasWorkflows = [...catalog.agents.values()].some(({ agent }) => agent.workflow);
  return {
    activities: Object.fromEntries(activities),
    dataConverter: hasWorkflows ? dataConverterOf(trail) : undefined,
    couriers,
  };
}
