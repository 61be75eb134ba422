import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { defineAgent, mcpTools } from 'ledgerun';
import { startEmbeddedTemporal } from '../../worker/temporal/embedded.js';
import { startCluster } from '../support/cluster.js';
import { startMcpServer } from '../support/mcp-server.js';
import { bin, ledgerun, root, startNode } from '../support/processes.js';
import { agent, latch, pay, report, test } from '../support/runtime.js';
import { startVendor, vendorTool } from '../support/vendor.js';

const stallOf = (client, id) => async () => (await client.runs.get(id)).stall;
const workflows = `${root}test/support/workflows.ts`;

test.concurrent('a run that no worker takes says so, in the API and on the terminal', async ({
  defer,
  folder,
  expect,
}) => {
  const cluster = await startCluster({ defer, folder }, [agent([], ['Done.'])]);
  const env = { LEDGERUN_URL: cluster.url, LEDGERUN_TOKEN: cluster.token };
  const watching = startNode([bin, 'run', 'agent', 'Go.'], { env });
  defer(() => watching.kill());
  await expect.poll(() => watching.output.stderr).toMatch(/Stalled\. No worker takes its tasks/);
  const [{ id }] = (await cluster.client.runs.list()).runs;
  expect((await ledgerun(['show', id], { env })).stdout).toMatch(/stalled +No worker/);
  await cluster.addWorker();
  expect(await cluster.ended(id)).toMatchObject({ output: 'Done.', stall: null });
});

test.concurrent('a slow call is no stall, and a Temporal that is gone is one', async ({
  start,
  folder,
  defer,
  expect,
}) => {
  const temporal = await startEmbeddedTemporal(join(folder, 'outside'));
  defer(temporal.stop);
  const answered = latch();
  const vendor = await startVendor(() => answered.opened.then(() => 'ok'));
  const runtime = await start(agent(vendorTool(vendor)), { temporalAddress: temporal.address });
  const { id } = await runtime.client.runs.launch({ agent: 'agent', input: 'Go.' });
  await expect.poll(() => vendor.requests).toHaveLength(1);
  const waited = await fetch(`${runtime.url}/v1/runs/${id}?wait=6`, {
    headers: { authorization: `Bearer ${runtime.token}` },
  });
  expect(await waited.json()).toMatchObject({ status: 'running', stall: null });
  await temporal.stop();
  await expect.poll(stallOf(runtime.client, id)).toMatch(/Temporal does not answer/);
  const again = await startEmbeddedTemporal(join(folder, 'outside'), Number(temporal.address.split(':')[1]));
  defer(() => runtime.stop().finally(again.stop));
  answered.open();
  expect(await runtime.ended(id)).toMatchObject({ status: 'completed' });
});

test.concurrent('a sub-agent that a new worker finds without its MCP server waits for that, and its root says why', async ({
  start,
  expect,
}) => {
  const server = await startMcpServer([{ name: 'look' }]);
  const vendor = await startVendor();
  const tools = [vendorTool(vendor, { approval: 'call' }), ...mcpTools({ name: 'files', url: server.url })];
  const child = agent(tools, [pay(1), 'Paid.'], { name: 'child' });
  // With a workflow in the config, failures pass its converter.
  const agents = [
    agent([], [{ tool: 'child', args: { task: 'Go.' } }, report], { agents: [child] }),
    child,
    defineAgent({ name: 'own', workflow: 'pays' }),
  ];
  const first = await start(agents, { config: { workflows } });
  const { id } = await first.run('agent', 'Go.');
  await first.stop();

  server.isDown = true;
  const second = await start(agents, { config: { workflows } });
  const newcomer = second.run('child', 'Go.');
  await second.approve((await second.pending(id))[0]);
  await expect
    .poll(stallOf(second.client, id), { timeout: 60_000 })
    .toMatch(/^Its sub-agent run_\w+ has stalled\. The MCP server files does not list its tools/);
  expect(await newcomer).toMatchObject({ status: 'failed', error: expect.stringContaining('does not list its tools') });
  server.isDown = false;
  expect((await second.ended(id)).output).toContain('Paid.');
});

test.concurrent("an error of a hook's own SQLite is no outage of the store", async ({ start, expect }) => {
  const instructions = () => new Sqlite(':memory:').prepare('select text from prompts').get();
  const runtime = await start(agent([], ['Done.'], { instructions }));
  expect(await runtime.run('agent', 'Go.')).toMatchObject({ error: expect.stringContaining('no such table: prompts') });
});
