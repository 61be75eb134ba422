import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import type { Config } from '../core/definitions/config.js';
import { withJudges } from '../replay/eval/judges.js';
import { ENGINEER } from '../replay/play.js';
import { revoke } from '../trail/acts/revoke.js';
import { DEFAULT_TENANT, OPERATOR } from '../trail/identities.js';
import { Trail } from '../trail/trail.js';
import { labStore, lockDataFolder, prepareDataFolder, writePrivately } from './data-folder.js';
import { type Dev, startDev } from './dev.js';
import { createLog } from './log.js';

const CLOSING_MS = 3000;
const POLL_MS = 20;

/** Where forks and evaluations run: a store and a Temporal of their own, so that a local config never meets production's runs. */
export async function withLab<T>(config: Config, dataFolder: string, work: (lab: Dev) => Promise<T>): Promise<T> {
  const { folder, ...store } = labStore(prepareDataFolder(dataFolder));
  const unlock = lockDataFolder(prepareDataFolder(folder));
  try {
    const trail = await Trail.open(store);
    await tidy(trail, folder).finally(() => trail.close());
  } finally {
    unlock();
  }
  // Production's witnesses and approvers must not hear of this store.
  const own = withJudges({ ...config, checkpoints: undefined, oidc: undefined, webhooks: undefined, url: undefined });
  const lab = await startDev({ config: own, folder, store, port: 0, log: createLog('error') });
  return Promise.race([work(lab).finally(() => archive(lab)), lab.failed]).finally(lab.stop);
}

/** The lab does not stay up for its outbox, and a run cannot be erased until its history is archived. */
async function archive({ trail, temporal }: Dev): Promise<void> {
  // Not at the top, so that Temporal's SDK loads while its server starts.
  const { archiveHistory } = await import('../service/temporal/histories.js');
  const deadline = Date.now() + CLOSING_MS;
  for (const { id, runId, errand } of await trail.outbox.all('archive')) {
    while (!(await archiveHistory(trail, temporal, runId, errand.execution))) {
      if (Date.now() > deadline) return;
      await setTimeout(POLL_MS);
    }
    await trail.outbox.remove(id);
  }
}

/** A run that was interrupted must not go on under whatever config comes next. */
async function tidy({ queries, journal, identities }: Trail, folder: string): Promise<void> {
  for (const id of await queries.allOpen())
    await journal.transact({ runs: [id] }, (transaction) =>
      revoke(transaction, transaction.run(id), 'api', OPERATOR, 'It was interrupted.'),
    );
  // A fork is of its original's tenant, whichever that is.
  const token = await identities.createToken({
    tenant: DEFAULT_TENANT,
    name: ENGINEER,
    kind: 'person',
    roles: ['admin'],
    tenants: ['*'],
  });
  writePrivately(join(folder, 'token'), token);
}
