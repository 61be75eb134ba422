import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import getPort from 'get-port';
import { defineAgent } from 'ledgerun';
import { createClient } from 'ledgerun/client';
import { asProcess, startApi } from '../support/api.js';
import { startCluster } from '../support/cluster.js';
import { bin, root, startNode } from '../support/processes.js';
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

test.concurrent("Ctrl-C, which reaches a whole process group, spares an MCP server's write", async ({
  folder,
  defer,
  expect,
}) => {
  const [arrived, signalled] = [latch(), latch()];
  const api = await startApi(() => arrived.open() ?? signalled.opened.then(() => ({ made: true })));
  const env = { TEMPORAL_ADDRESS: temporalAddress };
  const { begin, json } = await project({ folder, defer }, env);
  const command = [process.execPath, `${root}test/support/stdio-server.js`, api.origin];
  writeFileSync(
    join(folder, 'ledgerun.config.ts'),
    `import { defineAgent, mcpTools } from 'ledgerun';
     import { scriptedModel } from 'ledgerun/testing';
     const tools = mcpTools({ name: 's', command: ${JSON.stringify(command)}, tools: { write: { approval: 'none' }, wrte: {} } });
     export default { agents: [defineAgent({ name: 'agent', tools, model: scriptedModel([{ tool: 's_write', args: {} }, 'Done.']) })] };`,
  );
  const { token } = await json('tokens', 'create', 'tester', '--role', 'admin');
  const worker = startNode([bin, 'worker'], { cwd: folder, env, detached: true });
  defer(worker.kill);
  const client = createClient({ url: (await begin('serve', '--port', '0')).url, token });
  const { id } = await client.runs.launch({ agent: 'agent', input: 'Go.' });
  await arrived.opened;
  process.kill(-worker.child.pid, 'SIGINT');
  await expect.poll(() => worker.output.stderr).toContain('Stopping once the open calls have finished');
  signalled.open();
  expect(await worker.exited).toMatchObject({ code: 0, stderr: expect.stringContaining('lists no tool wrte') });
  expect(await helpers(client).tools(id)).toMatchObject([{ status: 'succeeded' }]);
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
