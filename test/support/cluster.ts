import { join } from 'node:path';
import { createClient } from 'ledgerun/client';
import { createLog, listen, startRuntime } from 'ledgerun/worker';
import { root, startNode } from './processes.js';
import { helpers, temporalAddress } from './runtime.js';

/** An API with no worker of its own, and ways to add workers and servers to its store. */
export async function startCluster({ defer, folder }, agents, databaseUrl) {
  const store = { database: databaseUrl ?? join(folder, 'ledgerun.db'), keyFile: join(folder, 'keys.json') };
  const options = {
    config: Array.isArray(agents) ? { agents } : agents,
    store,
    temporal: { address: temporalAddress },
    log: createLog('silent'),
  };
  const listener = await listen('127.0.0.1', 0);
  const server = await startRuntime({ ...options, work: false, listener });
  defer(server.stop);
  const token = await server.trail.identities.createToken({
    tenant: 'default',
    name: 'tester',
    kind: 'person',
    roles: ['admin'],
  });
  const client = createClient({ url: listener.url, token });
  const addProcess = async (script, plan) => {
    const worker = startNode([
      `${root}test/support/${script}`,
      JSON.stringify({ store, address: temporalAddress, ...plan }),
    ]);
    defer(() => worker.kill());
    await worker.ready();
    return worker;
  };
  const addServer = async () => {
    const own = await listen('127.0.0.1', 0);
    const added = await startRuntime({ ...options, work: false, listener: own });
    defer(added.stop);
    return { ...added, url: own.url, client: createClient({ url: own.url, token }) };
  };
  return {
    ...server,
    ...helpers(client),
    client,
    token,
    url: listener.url,
    async addWorker() {
      const worker = await startRuntime({ ...options, work: true });
      defer(worker.stop);
      return worker;
    },
    addVictim: (plan) => addProcess('victim.js', { signal: 'SIGKILL', ...plan }),
    addProcess,
    addServer,
  };
}
