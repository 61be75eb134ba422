import type { DataConverter } from '@temporalio/common';
import { createActivities } from '../../activities/activities.js';
import type { Stage } from '../../activities/channels/scene.js';
import { closeLostCalls, closeLostHolders } from '../../activities/gate/lost.js';
import type { Gate } from '../../activities/gate.js';
import { markUndone } from '../../activities/undo.js';
import type { Log } from '../../core/log.js';
import { ACTIVITY_PREFIX } from '../../core/protocol.js';
import { endLostProcesses } from '../../service/gateway/processes.js';
import type { Couriers } from '../../service/temporal/courier.js';
import type { Temporal } from '../../service/temporal/couriers.js';
import { archiveHistory, Terminations } from '../../service/temporal/histories.js';
import type { Lease } from '../../trail/coordination/lease.js';
import { HANG_UP_MS } from '../../trail/coordination/presence.js';
import type { Cleanup } from '../cleanup.js';
import { repeat } from '../housekeeping/repeat.js';
import { dataConverterOf } from './codec.js';

/** What a Temporal worker needs to run agents. */
export interface Engine {
  activities: Record<string, unknown>;
  /** Set if any agent has a workflow of its own. */
  dataConverter: DataConverter | undefined;
  couriers: Couriers;
}

const PROCESS_POLL_MS = 1000;
const TERMINATION_POLL_MS = 2000;
const LOST_CALL_POLL_MS = 2000;

/** The worker's activities, and the housekeeping that goes with them. */
export function startEngine(
  stage: Stage,
  { gate, lease }: { gate: Gate; lease: Lease },
  temporal: Temporal,
  log: Log,
  cleanup: Cleanup,
): Engine {
  const { trail, catalog } = stage;
  const terminations = new Terminations(trail, temporal);
  cleanup.add(repeat('look for terminated workflows', TERMINATION_POLL_MS, log, () => terminations.record()));
  cleanup.add(repeat('look for lost calls', LOST_CALL_POLL_MS, log, () => closeLostHolders(trail, lease)));
  cleanup.add(
    repeat('look for lost processes', PROCESS_POLL_MS, log, async () => {
      // After an outage or a sleep, launchers get their chance to be heard first.
      if (lease.isHeld(performance.now() - HANG_UP_MS)) await endLostProcesses(stage);
    }),
  );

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
    async undone(runId, { operationId }) {
      await markUndone(trail, { runId, operationId });
      return true;
    },
    async release(_runId, { queue, lock, who }) {
      await trail.journal.transact({ runs: [], locks: [lock] }, ({ shared }) => shared.release(queue, who ?? 'first'));
      return true;
    },
  };
  const activities = Object.entries(createActivities(stage, gate, log)).map(([name, work]) => [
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
