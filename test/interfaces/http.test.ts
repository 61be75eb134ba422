import { createClient } from 'ledgerun/client';
import { agent, onBothStores, test } from '../support/runtime.js';
import { vendorTool } from '../support/vendor.js';

const hello = agent([], ['Hello.']);

function requester({ url, token }) {
  return async (path, body?, headers = {}) => {
    const method = body === undefined ? 'GET' : 'POST';
    const response = await fetch(url + path, {
      method,
      body,
      headers: { authorization: `Bearer ${token}`, ...headers },
      duplex: 'half',
    });
    return { status: response.status, type: response.headers.get('content-type'), body: await response.json() };
  };
}

test('bad input gets a problem that names the cause, and launches nothing', async ({ start, expect }) => {
  const runtime = await start(hello);
  const request = requester(runtime);
  const launch = (fields) => JSON.stringify({ agent: 'agent', input: 'Go.', ...fields });
  const oversized = launch({ input: 'x'.repeat(9_000_000) });
  const cases = [
    ['/v1/runs', '{"agent":', 400, /not JSON/],
    ['/v1/runs', launch({ agent: 'nobody' }), 400, /no agent "nobody". The config has: agent/],
    ['/v1/runs', launch({ input: ' ' }), 400, /input: must not be empty/],
    ['/v1/runs', launch({ input: [{ role: 'boss' }] }), 400, /input/],
    ['/v1/runs', launch({ wrok: 'CR-1' }), 400, /Unrecognized key: "wrok"/],
    ['/v1/runs', launch({ work: 'CR\n1' }), 400, /work: .*one line/],
    ['/v1/runs', launch({ budget: { steps: -1 } }), 400, /budget.steps/],
    ['/v1/runs', `{"context":${'['.repeat(50_000)}${']'.repeat(50_000)}}`, 400, /nests deeper/],
    ['/v1/runs', oversized, 413, /larger than 8 MB/],
    ['/v1/runs', new Blob([oversized]).stream(), 413, /larger than 8 MB/],
    ['/v1/runs?status=done', undefined, 400, /status: .*"completed"/],
    ['/v1/runs?limit=100000', undefined, 400, /limit/],
    ['/v1/runs?since=01/02/2027', undefined, 400, /since: must be a date such as/],
    ['/v1/runs/run_%00', undefined, 404, /not an id/],
    ['/v1/runs/run_missing', undefined, 404, /no run run_missing/],
    ['/v1/approvals/apr_1/approve', '', 400, /digest/],
    ['/v1/nothing', undefined, 404, /openapi.json/],
  ];
  for (const [path, body, status, detail] of cases) {
    expect((await request(path, body)).body, path).toMatchObject({ status, detail: expect.stringMatching(detail) });
  }
  expect((await runtime.client.runs.list()).runs).toEqual([]);
});

test('the client takes any text as an idempotency key, and calls no bad argument an outage', async ({
  start,
  expect,
}) => {
  const { client, url, token } = await start(hello);
  const launch = async (idempotencyKey) =>
    (await client.runs.launch({ agent: 'agent', input: 'Go.' }, { idempotencyKey })).id;
  const ids = await Promise.all(['заказ-17', 'заказ-17', 'приказ-17'].map(launch));
  expect(ids.map((id) => id === ids[0])).toEqual([true, true, false]);
  await expect(launch('')).rejects.toMatchObject({ code: 'invalid' });
  await expect(createClient({ url, token: `${token}\nmore` }).status()).rejects.toMatchObject({
    code: 'unauthenticated',
  });
});

onBothStores('the API', (database) => {
  test('launches one run for one Idempotency-Key', async ({ start, expect }) => {
    const runtime = await start(hello, { databaseUrl: await database() });
    const launch = (body, key) => requester(runtime)('/v1/runs', JSON.stringify(body), { 'idempotency-key': key });
    const answers = await Promise.all([
      launch({ agent: 'agent', input: 'Go.' }, 'k'),
      launch({ input: 'Go.', agent: 'agent' }, '"k"'),
    ]);
    expect(answers).toMatchObject([{ status: 201 }, { status: 201, body: { id: answers[0].body.id } }]);
    expect((await launch({ agent: 'agent', input: 'Stop.' }, 'k')).status).toBe(422);
    expect((await runtime.client.runs.list()).runs).toHaveLength(1);
  });

  test('filters and pages runs, events and operations', async ({ start, expect }) => {
    const runtime = await start([hello, { ...agent(vendorTool({}, { approval: 'call' })), name: 'payer' }], {
      databaseUrl: await database(),
    });
    const { runs } = runtime.client;
    const a = await runtime.run('agent', 'Go.', { work: 'CR-1', labels: { team: 'a=b' }, subjects: ['c_1'] });
    const b = await runtime.run('payer', 'Go.', { work: 'CR-1' });
    const c = await runtime.run('agent', 'Go.');
    const filters = [
      [{}, [c, b, a]],
      [{ agent: 'payer' }, [b]],
      [{ status: 'waiting' }, [b]],
      [{ work: 'CR-1', status: 'completed' }, [a]],
      [{ label: 'team=a=b' }, [a]],
      [{ subject: 'c_1' }, [a]],
      [{ since: b.startedAt, until: c.startedAt }, [b]],
    ];
    for (const [filter, found] of filters)
      expect((await runs.list(filter)).runs.map(({ id }) => id)).toEqual(found.map(({ id }) => id));
    expect(await runs.list({ limit: 2 })).toMatchObject({ next: b.id });
    expect(await runs.list({ limit: 1, after: b.id })).toMatchObject({ runs: [{ id: a.id }], next: null });
    expect(await runs.events(b.id, { limit: 2 })).toMatchObject({ events: [{ seq: 1 }, { seq: 2 }], next: 2 });
    expect(await runs.events(b.id, { limit: 2, after: 2 })).toMatchObject({
      events: [{ seq: 3 }, { seq: 4 }],
      next: null,
    });
    const { next: after } = await runs.operations(b.id, { limit: 1 });
    expect(await runs.operations(b.id, { after })).toMatchObject({ operations: [{ name: 'pay' }], next: null });
  });
});

test('a follower gets each event once and in order, across a restart of the server', async ({ start, expect }) => {
  const payer = agent(vendorTool({}, { approval: 'call', run: () => 1 }));
  let runtime = await start(payer);
  const { id } = await runtime.run('agent', 'Go.');
  const current = (url, init) => fetch(url.replace(/^.*?(?=\/v1)/, runtime.url), init);
  const seen = [];
  for await (const event of createClient({ ...runtime, fetch: current }).runs.follow(id)) {
    seen.push(event);
    if (event.type !== 'approval.requested') continue;
    await runtime.stop();
    runtime = await start(payer);
    await runtime.approve({ id: event.data.approvalId, digest: event.data.digest });
  }
  expect(seen.map(({ type }) => type)).toContain('run.completed');
  expect(seen).toMatchObject((await runtime.events(id)).slice(0, seen.length));
});

test('past its rate a token is told how long to wait, can still revoke, and holds up no other', async ({
  start,
  expect,
}) => {
  const { client, clientOf } = await start(agent([], ['Hi.'], { conversation: true }), {
    config: { requestsPerMinute: 2 },
  });
  const { id } = await client.runs.launch({ agent: 'agent', input: 'Go.' });
  await client.runs.list();
  const refusal = await client.runs.list().catch((error) => error);
  expect([refusal.code, refusal.retryAfter > 0, refusal.message]).toEqual([
    'rate_limited',
    true,
    expect.stringMatching(/requestsPerMinute/),
  ]);
  expect((await client.runs.revoke(id)).status).toBe('revoked');
  expect((await (await clientOf('other', ['viewer'])).runs.list()).runs).toHaveLength(1);
});

test('headers past 16 KB are refused at once', async ({ start, expect }) => {
  const { url } = await start(agent([], ['Hi.']));
  expect((await fetch(`${url}/v1/runs`, { headers: { 'idempotency-key': 'k'.repeat(17_000) } })).status).toBe(431);
});

test('an idle connection outlasts the minute for which balancers keep one', async ({ start, expect }) => {
  const { url } = await start(agent([], ['Done.']));
  const { headers } = await fetch(`${url}/healthz`);
  expect(Number(/timeout=(\d+)/.exec(headers.get('keep-alive'))[1])).toBeGreaterThan(60);
});
