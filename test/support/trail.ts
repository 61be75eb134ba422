import { join } from 'node:path';
import { newId } from '../../trail/ids.js';
import { Trail } from '../../trail/trail.js';

export async function openTrail({ defer, folder }, databaseUrl) {
  const location = { database: databaseUrl ?? join(folder, 'ledgerun.db'), keyFile: join(folder, 'keys.json') };
  const trail = await Trail.open(location);
  defer(() => trail.close());
  return Object.assign(trail, { location });
}

export async function startRun(trail) {
  const identity = { tenant: 'default', runId: newId('run'), initiator: 'usr_1', work: null };
  const data = {
    agent: 'agent',
    versions: { runtime: '0', code: '0', agent: '0', skills: {} },
    tools: {},
    budget: { steps: 1, timeMs: 1 },
    labels: {},
    subjects: [],
    purpose: null,
    workSuppliedBy: null,
    idleTimeoutMs: null,
    stream: false,
    ancestors: [],
  };
  await trail.journal.transact({ runs: [identity.runId] }, (transaction) => {
    transaction.start(identity, { kind: 'person', id: 'usr_1' }, data, { input: 'Go.', definition: {} });
  });
  return identity.runId;
}
