import { expect } from 'vitest';
import { startApi } from '../support/api.js';
import { startCluster } from '../support/cluster.js';
import { crashAgent } from '../support/crash-agents.js';
import { call, tool } from '../support/evidence.js';
import { startJaeger } from '../support/jaeger.js';
import { ledgerun } from '../support/processes.js';
import { programs } from '../support/programs.js';
import { agent, onBothStores, test } from '../support/runtime.js';
import { startRun } from '../support/trail.js';
import { startVendor, vendorTool } from '../support/vendor.js';

onBothStores('the overview', (database) => {
  test('counts each call once among several processes, and knows the runs behind a figure', async ({
    defer,
    folder,
  }) => {
    const vendor = await startVendor('drop', 'ok');
    const payer = agent(vendorTool(vendor, { idempotent: true, approval: 'call', usd: 2, externalPrincipal: 'bank' }));
    const cluster = await startCluster(
      { defer, folder },
      [payer, agent([], ['Hello.'], { name: 'other' })],
      await database(),
    );
    const { client, ended, pending, approve, waitingFor } = cluster;
    const [{ id }, other] = await Promise.all(
      ['agent', 'other'].map((name) => client.runs.launch({ agent: name, input: 'Go.' })),
    );
    expect((await client.status()).workers).toBe(0);
    await cluster.addWorker();
    await waitingFor(id, 'approval');
    await approve((await pending(id))[0]);
    await Promise.all([id, other.id].map(ended));

    for (const { complete, total, by } of await Promise.all([client.stats(), client.stats()])) {
      expect([complete, total.calls, total.waitingMs > 0]).toEqual([true, 5, true]);
      expect([by.tool, by.agent.map(({ calls }) => calls)]).toMatchObject([
        [{ name: 'pay', calls: 2, retries: 1, unknown: 1, usd: 4 }],
        [4, 1],
      ]);
    }
    expect((await client.runs.list({ used: 'retries:account:bank' })).runs).toMatchObject([{ id }]);
    expect([(await client.status()).workers, (await client.verify()).faults]).toEqual([1, []]);
  });
});

test('stats, metrics and the probes answer', async ({ start }) => {
  const { run, url, token } = await start(
    agent(
      tool('look', () => 1),
      [call('look'), 'Done.'],
    ),
  );
  await run('agent', 'Go.');
  expect((await ledgerun(['stats'], { env: { LEDGERUN_URL: url, LEDGERUN_TOKEN: token } })).stdout).toMatch(
    /^tool +look +1 /m,
  );
  const texts = await Promise.all(
    ['/v1/metrics', '/healthz', '/readyz'].map(async (path) =>
      (await fetch(url + path, { headers: { authorization: `Bearer ${token}` } })).text(),
    ),
  );
  expect(texts).toEqual([
    expect.stringContaining('ledgerun_calls_total{agent="agent",tool="look",model="",account=""} 1\n'),
    'ok',
    'ok',
  ]);
});

test.skipIf(!programs.Jaeger)(
  "Jaeger shows one connected trace, under the launcher's, for a run whose worker was killed",
  async ({ defer, folder }) => {
    const [jaeger, vendor] = [await startJaeger(defer), await startVendor()];
    const cluster = await startCluster(
      { defer, folder },
      { agents: [crashAgent('idempotent write', vendor.url)], otlp: { url: jaeger.url } },
    );
    const victim = await cluster.addVictim({ kind: 'idempotent write', point: 'sent', url: vendor.url });
    const [trace, launcher] = ['0af7651916cd43dd8448eb211c80319c', 'b7ad6b7169203331'];
    const { id } = await cluster.client.runs.launch(
      { agent: 'agent', input: 'MARKER' },
      { traceparent: `00-${trace}-${launcher}-01` },
    );
    expect((await victim.exited).signal).toBe('SIGKILL');
    await cluster.addWorker();
    await cluster.ended(id);

    const names = async () =>
      (await jaeger.spans(trace)).map(({ operationName }) => operationName.split(' ')[0]).sort();
    await expect.poll(names).toEqual(['chat', 'chat', 'execute_tool', 'execute_tool', 'invoke_agent']);
    const spans = await jaeger.spans(trace);
    const top = spans.find(({ operationName }) => operationName === 'invoke_agent agent');
    expect(spans.map(({ references }) => references[0].spanID)).toEqual(
      spans.map((span) => (span === top ? launcher : top.spanID)),
    );
    const tagged = (name) =>
      spans.flatMap(({ tags }) => tags.filter(({ key }) => key === name).map(({ value }) => value)).sort();
    expect([tagged('ledgerun.call.id'), tagged('error.type')]).toEqual([
      (await cluster.events(id, 'call.prepared')).map(({ data }) => data.callId).sort(),
      ['lost_worker'],
    ]);
    expect(JSON.stringify(spans)).not.toContain('MARKER');
  },
);

test('a process that stops right after an evaluation sends its spans', async ({ start }) => {
  const collector = await startApi(() => ({}));
  const runtime = await start(agent([], ['Hello.']), { config: { otlp: { url: collector.origin } } });
  await runtime.evaluate([{ name: 'one', agent: 'agent', input: 'Go.', expect: { writes: [] } }]);
  await runtime.stop();
  const spans = collector.requests.flatMap(({ body }) => JSON.parse(body).resourceSpans[0].scopeSpans[0].spans);
  expect(spans.map(({ name }) => name.split(' ')[0])).toEqual(['chat', 'invoke_agent', 'evaluate']);
});

test('figures say that they are not complete once a run could not be sealed', async ({ start }) => {
  const { trail, client } = await start(agent([], ['Hello.']));
  const id = await startRun(trail);
  await trail.database.transaction(['seal'], async ({ sql }) => {
    await sql.insertInto('events').values({ run_id: id, seq: 2, body: '{}', hash: '', mac: '' }).execute();
    await sql.insertInto('unsealed').values({ run_id: id, seq: 2 }).execute();
  });
  await trail.log.seal();
  expect([(await client.stats()).complete, (await client.status()).damagedRuns]).toEqual([false, 1]);
});
