import type { Stage } from '../../activities/channels/scene.js';
import { learnEnvironment } from '../../activities/gate/scrub.js';
import { learnStoredSecrets } from '../../activities/gate/secrets.js';
import { Gate } from '../../activities/gate.js';
import type { Log } from '../../core/log.js';
import { LEASE_RENEWAL_MS, Lease } from '../../trail/coordination/lease.js';
import type { Cleanup } from '../cleanup.js';
import { repeat } from './repeat.js';

const REVOKE_POLL_MS = 250;
const SECRET_POLL_MS = 1000;

/** Opens the gate, for a worker's activities and a server's gateway alike. */
export async function openGate(
  { trail, catalog, toolbox }: Omit<Stage, 'privatePaths'>,
  log: Log,
  cleanup: Cleanup,
  isWorker = false,
): Promise<{ gate: Gate; lease: Lease }> {
  const lease = new Lease(trail.database, isWorker);
  await lease.renew();
  cleanup.add(() => lease.release().catch(() => {}));
  cleanup.add(repeat('renew the lease', LEASE_RENEWAL_MS, log, () => lease.renew()));

  learnEnvironment();
  learnStoredSecrets(catalog.credentials);
  cleanup.add(repeat('read the secrets', SECRET_POLL_MS, log, async () => learnStoredSecrets(catalog.credentials)));
  const gate = new Gate(trail, lease, catalog.config, log);
  cleanup.add(() => toolbox.close());
  cleanup.add(() => gate.recorder.close());
  cleanup.add(repeat('look for revoked runs', REVOKE_POLL_MS, log, () => gate.inFlight.abortEnded()));
  // Temporal's worker waits for its activities, unless it has failed.
  cleanup.add(() => gate.inFlight.idle());
  return { gate, lease };
}
