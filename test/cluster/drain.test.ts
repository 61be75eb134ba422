import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import getPort from 'get-port';
import { defineAgent } from 'ledgerun';
import { createClient } from 'ledgerun/client';
import { asProcess, startApi } from '../support/api.js';
import { startCluster } from '../support/cluster.js';
import { root } from '../support/processes.js';
import { project } from '../support/project.js';
import { helpers, latch, temporalAddress, test } from '../support/runtime.js';
import { startVendor } from '../support/vendor.js';

/** Longer than a lease, a heartbeat's timeout, and the grace for open connections. */
const SLOW_MS = 5000;

test.concurrent('SIGTERM waits for a write that is out, and another worker takes the run from there', async ({
  folder,
  defer,
  expect,
}) => {
  const arrived = latch();
  const vendor = await startVendor(() => arrived.open() ?? setTimeout(SLOW_MS, 'ok'));
  const { begin, json } = await project({ folder, defer }, { TEMPORAL_ADDRESS: temporalAddress });
  writeFileSync(
    join(folder, 'ledgerun.config.ts'),
    `import { crashAgent } from '${root}test/support/crash-agents.js';
     export default { agents: [crashAgent('other write', '${vendor.url}')] };`,
  );
  const { token } = await json('tokens', 'create', 'tester', '--role', 'admin');
  const port = String(await getPort({ host: '127.0.0.1' }));
  const [{ url }, first] = await Promise.all([begin('serve', '--port', '0'), begin('worker', '--health-port', port)]);
  const client = createClient({ url, token });
  const { id } = await client.runs.launch({ agent: 'agent', input: 'Go.' });
  await arrived.opened;
  const exited = first.kill('SIGTERM');
  await expect.poll(async () => (await fetch(`http://127.0.0.1:${port}/readyz`)).status).toBe(503);
  const [{ code }] = await Promise.all([exited, begin('worker')]);
  expect([code, await client.runs.wait(id)]).toMatchObject([0, { status: 'completed', output: '[{"id":1}]' }]);
  expect((await helpers(client).tools(id))[0].calls).toMatchObject([{ outcome: 'succeeded', late: null }]);
});

test.concurrent('a server that stops still answers the call of a launched process', async ({
  folder,
  defer,
  expect,
}) => {
  const arrived = latch();
  const api = await startApi(() => arrived.open() ?? setTimeout(SLOW_MS, { made: true }));
  const routes = [{ path: '/*', approval: 'none' }];
  const vendor = api.credential({ routes });
  const cluster = await startCluster({ folder, defer }, [
    defineAgent({ name: 'agent', external: true, credentials: [vendor] }),
  ]);
  const answer = (await asProcess(cluster, defer)).post('/things', {}).then((response) => response.json());
  await arrived.opened;
  const stopping = cluster.stop();
  const probe = async (path) => (await fetch(cluster.url + path)).status;
  await expect.poll(() => probe('/readyz')).toBe(503);
  expect(await probe('/healthz')).toBe(200);
  await stopping;
  expect(await answer).toEqual({ made: true });
});
