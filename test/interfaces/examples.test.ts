import { Client, Connection } from '@temporalio/client';
import { createClient } from 'ledgerun/client';
import { loadConfig } from 'ledgerun/worker';
import { ledgerun, root, startNode } from '../support/processes.js';
import { helpers, temporalAddress, test } from '../support/runtime.js';

test('the supervisor refunds once for one ticket, with an approval from its inbox', async ({ start, expect }) => {
  const { agents, ...config } = await loadConfig(`${root}examples/supervisor/ledgerun.config.ts`);
  const runtime = await start(agents, { config });
  const launch = () =>
    runtime.run('supervisor', 'Order 17 never arrived.', { work: 'T-17', context: { customer: 'c_9' } });
  const { id } = await launch();
  const [approval] = await runtime.pending(id);
  expect(approval).toMatchObject({ agent: 'billing', rootId: id, preview: expect.stringContaining('$120') });
  await runtime.approve(approval);
  expect((await runtime.ended(id)).output).toBe('Order 17 is refunded.');
  expect((await launch()).output).toMatch(/^This was done before/);
  const { stdout } = await ledgerun(['show', id], {
    env: { LEDGERUN_URL: runtime.url, LEDGERUN_TOKEN: runtime.token },
  });
  expect(stdout).toMatch(/2\.1 billing .*sub-agent\n +│ run_\w+ completed\n[\s\S]*│ +1\.1 refund/);
});

test("a hand-written workflow runs on a team's own worker, beside their own", async ({ folder, defer, expect }) => {
  const env = { TEMPORAL_ADDRESS: temporalAddress, LEDGERUN_DATA: folder };
  const worker = startNode([`${root}node_modules/.bin/jiti`, `${root}examples/existing-worker/worker.ts`], { env });
  defer(() => worker.kill());
  const [, url, token] = /URL=(\S+) LEDGERUN_TOKEN=(\S+)/.exec(await worker.ready());
  const client = createClient({ url, token });
  const { pending, approve, waitingFor, ended } = helpers(client);
  const { id } = await client.runs.launch({ agent: 'invoices', input: 'INV-7' });
  for (const summary of ['Book invoice INV-7 to expenses:office-supplies', 'pay_invoice (id: "INV-7", usd: 1800)']) {
    await waitingFor(id, 'approval');
    const [approval] = await pending(id);
    expect(approval.summary).toBe(summary);
    await approve(approval);
  }
  expect((await ended(id)).output).toEqual({ paid: true, payment: 'pay_INV-7', account: 'expenses:office-supplies' });

  const connection = await Connection.connect({ address: temporalAddress });
  defer(() => connection.close());
  const { workflow } = new Client({ connection });
  expect(
    await workflow.execute('accountFor', { taskQueue: 'accounting', workflowId: `own-${id}`, args: ['ink'] }),
  ).toBe('expenses:ink');
  expect((await worker.kill('SIGTERM')).code).toBe(0);
});
