import { gzipSync } from 'node:zlib';
import { defineAgent } from 'ledgerun';
import OpenAI from 'openai';
import { request } from 'undici';
import { asProcess, SECRET, startApi, wholeTrail } from '../support/api.js';
import { latch, onBothStores, test } from '../support/runtime.js';

const coder = (credential, fields = {}) =>
  defineAgent({ name: 'coder', external: true, credentials: [credential], ...fields });
const sse = (...events) => events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join('');
const SSE = { 'content-type': 'text/event-stream' };

onBothStores('a launched process', (database) => {
  test.concurrent('joins its waiting call by asking again, and is asked about a true repeat', async ({
    start,
    defer,
    expect,
  }) => {
    const api = await startApi(({ number }) => [201, { number }]);
    const runtime = await start(coder(api.credential()), { databaseUrl: await database() });
    const { id, post, ask } = await asProcess(runtime, defer);
    expect(await (await ask('/v1/charges?limit=1')).json()).toEqual({ number: 1 });

    const gaveUp = new AbortController();
    const first = post(
      '/v1/charges',
      { amount: 5 },
      { signal: gaveUp.signal, headers: { 'idempotency-key': 'a' } },
    ).catch(() => 'gave up');
    await runtime.waitingFor(id, 'approval');
    gaveUp.abort();
    expect(await first).toBe('gave up');
    const again = post(
      '/v1/charges',
      { amount: 5 },
      { headers: { 'idempotency-key': 'b', 'x-stainless-retry-count': '1' } },
    );
    const [approval] = await runtime.pending(id);
    expect(approval).toMatchObject({
      effect: 'irreversible',
      args: { path: '/v1/charges', body: '{"amount":5}' },
      process: { confined: true },
    });
    await runtime.approve(approval);
    expect([(await again).status, await (await again).json()]).toEqual([201, { number: 2 }]);
    expect(await (await post('/v1/charges', { amount: 5 }, { headers: { 'idempotency-key': 'b' } })).json()).toEqual({
      number: 2,
    });

    const repeat = post('/v1/charges', { amount: 5 }, { headers: { 'x-nonce': '1' } });
    await expect.poll(() => runtime.pending(id)).toMatchObject([{ earlier: { operationId: approval.operationId } }]);
    await runtime.client.approvals.deny((await runtime.pending(id))[0].id, { reason: 'Paid already.' });
    expect([(await repeat).status, (await (await repeat).json()).error.message]).toEqual([
      403,
      expect.stringContaining('Paid already.'),
    ]);
    expect(api.requests).toHaveLength(2);
    expect(api.requests[1].headers).toMatchObject({
      authorization: `Bearer ${SECRET}`,
      'idempotency-key': expect.stringMatching(/^[\w-]{36}$/),
    });

    expect(await runtime.client.processes.exit(id, { code: 0, signal: null })).toMatchObject({ status: 'completed' });
    expect((await ask('/v1/charges')).status).toBe(401);
    await expect.poll(() => runtime.events(id, 'history.archived')).toHaveLength(1);
    await runtime.replay([id]);
  });
});

test.concurrent('an unknown outcome is never sent again, and asking again gets its settlement', async ({
  start,
  defer,
  expect,
}) => {
  const api = await startApi(() => 'drop');
  const runtime = await start(
    coder(api.credential({ routes: [{ method: 'POST', path: '/v1/charges', approval: 'none' }] })),
  );
  const { id, post } = await asProcess(runtime, defer);
  for (const _ of [1, 2]) expect((await (await post('/v1/charges', {})).json()).error.code).toBe('unknown');
  await runtime.client.writes.settle((await runtime.client.runs.get(id)).unsettled[0], {
    outcome: 'succeeded',
    result: { id: 'ch_1' },
    reason: 'Seen.',
  });
  expect(await (await post('/v1/charges', {})).json()).toEqual({ id: 'ch_1' });
  expect(api.requests).toHaveLength(1);
});

test.concurrent('route rules hold however a request is spelt', async ({ start, defer, expect }) => {
  const api = await startApi(({ url }) =>
    url === '/old' ? [302, {}, { location: `${api.origin}/new` }] : url === '/gone' ? [404, { error: 'Gone.' }] : {},
  );
  const routes = [
    { path: '/admin/*', approval: { deny: 'Not yours.' } },
    { method: 'PUT', path: '/files/{name}', effect: 'reversible', name: 'put', ids: ['name'] },
    { method: 'POST', path: '/refunds', approval: ({ body }) => (body.amount > 10 ? { deny: 'Too much.' } : 'none') },
  ];
  const front = 'https://127.0.0.1:1/ledgerun';
  const runtime = await start(coder(api.credential({ routes })), { config: { url: front } });
  const { id, ask, post, tokens } = await asProcess(runtime, defer, { grants: ['put'] });
  const statuses = (paths) => Promise.all(paths.map(async (path) => (await ask(path)).status));
  expect(await statuses(['/admin/keys', '/ADMIN/keys/', '//admin/keys', '/%61dmin', '/x/%2e%2e/admin'])).toEqual(
    Array(5).fill(403),
  );
  expect(await statuses(['/admin%2Fkeys', '/x/..%2Fadmin', '/admin;x/keys', '/x?_method=DELETE', '/%ff'])).toEqual(
    Array(5).fill(400),
  );
  expect([
    (await post('/refunds', { amount: 50 })).status,
    (await post('/refunds', { amount: 1, note: SECRET })).status,
  ]).toEqual([403, 403]);
  expect((await ask('/refunds', { method: 'POST', body: '{"amount":50}' })).status).toBe(403);
  expect(api.requests).toEqual([]);

  for (const body of ['A', 'B', 'A'])
    await ask('/files/a.txt', {
      method: 'PUT',
      body,
      headers: { 'x-http-method-override': 'DELETE', 'x-action-call': 'forged' },
    });
  expect(api.requests.map(({ body }) => body)).toEqual(['A', 'B', 'A']);
  expect(JSON.stringify(api.requests)).not.toMatch(/DELETE|forged|ledgerun\.run/);
  expect((await runtime.client.who('a.txt')).matches).toHaveLength(3);
  expect((await ask('/old')).headers.get('location')).toBe(`${runtime.url}/gateway/vendor/new`);
  const forwarded = await ask('/old', { headers: { 'x-forwarded-proto': 'https' } });
  expect(forwarded.headers.get('location')).toBe(`${front}/gateway/vendor/new`);
  expect(await (await ask('/gone')).json()).toEqual({ error: 'Gone.' });
  expect(
    (
      await ask('/x', {
        headers: { authorization: `Bearer ${tokens.LEDGERUN_TOKEN.replace(id, `run_${'0'.repeat(26)}`)}` },
      })
    ).status,
  ).toBe(401);
});

test.concurrent("OpenAI's SDK streams through, is charged what it used, and stops at the budget", async ({
  start,
  defer,
  expect,
}) => {
  const heard = latch();
  const chunk = (content) => ({ choices: [{ index: 0, delta: { content } }], usage: null });
  const api = await startApi(async ({ body }, response) => {
    const [text, cut] = [sse(chunk(`Key: ${SECRET}`)), 60];
    response.writeHead(200, SSE).write(sse(chunk('Hi. ')) + text.slice(0, cut));
    await heard.opened;
    const usage = { prompt_tokens: 1000, completion_tokens: 100, prompt_tokens_details: { cached_tokens: 400 } };
    response.end(
      `${text.slice(cut)}${JSON.parse(body).stream_options.include_usage ? sse({ choices: [], usage }) : ''}data: [DONE]\n\n`,
    );
  });
  const prices = { mini: { input: 10, output: 100, cacheRead: 1 } };
  const runtime = await start(coder(api.credential({ provider: 'openai' }), { budget: { usd: 0.03 } }), {
    config: { prices },
  });
  const { id, tokens } = await asProcess(runtime, defer);
  const openai = new OpenAI({ baseURL: `${runtime.url}/gateway/vendor/v1`, apiKey: tokens.OPENAI_API_KEY });
  const chat = (model) =>
    openai.chat.completions.create({
      model,
      stream: true,
      max_tokens: 100,
      messages: [{ role: 'user', content: `I found ${SECRET}` }],
    });
  let said = '';
  const { data, response } = await chat('mini').withResponse();
  expect(response.headers.get('x-accel-buffering')).toBe('no');
  for await (const { choices } of data) {
    said += choices[0].delta.content;
    heard.open();
  }
  expect(said).toBe('Hi. Key: [secret]');
  expect((await runtime.client.runs.get(id)).usage).toMatchObject({ tokens: 1100, cacheReadTokens: 400, usd: 0.0164 });
  await expect(chat('unpriced')).rejects.toThrow(/no known price/);

  const held = chat('mini');
  await runtime.waitingFor(id, 'budget');
  expect(api.requests).toHaveLength(1);
  await runtime.client.runs.resume(id, { budget: { usd: 1 } });
  for await (const _ of await held);
  expect(api.requests[1].body + (await wholeTrail(runtime, id))).not.toContain(SECRET);
});

test.concurrent("Anthropic's usage adds up over its stream, and one that breaks looks broken", async ({
  start,
  defer,
  expect,
}) => {
  const begin = sse({
    type: 'message_start',
    message: { usage: { input_tokens: 10, cache_read_input_tokens: 90, output_tokens: 1 } },
  });
  const api = await startApi(({ number }, response) => {
    if (number === 1)
      response.writeHead(200, SSE).end(begin + sse({ type: 'message_delta', usage: { output_tokens: 7 } }));
    else response.writeHead(200, SSE).write(begin, () => response.destroy());
  });
  const runtime = await start(coder(api.credential({ provider: 'anthropic' })));
  const { id, post } = await asProcess(runtime, defer);
  const chat = async () =>
    (await post('/v1/messages?beta=true', { model: 'claude-haiku-4-5', max_tokens: 50, stream: true })).text();
  await chat();
  expect(api.requests[0].headers['x-api-key']).toBe(SECRET);
  expect((await runtime.client.runs.get(id)).usage).toMatchObject({ inputTokens: 100, outputTokens: 7, unpriced: 0 });
  await expect(chat()).rejects.toThrow();
  expect(api.requests).toHaveLength(2);
  expect((await runtime.client.runs.get(id)).usage.tokens).toBeGreaterThan(107 + 50);
});

test.concurrent('a client that leaves during a back-off holds nobody up', async ({ start, defer, expect }) => {
  const api = await startApi(({ number, url }) =>
    number === 1 ? 'drop' : url === '/limited' ? [429, {}, { 'retry-after': '600' }] : { number },
  );
  const runtime = await start(coder(api.credential({ routes: [{ path: '/*', approval: 'none', idempotent: true }] })));
  const { id, post } = await asProcess(runtime, defer);
  for (const [path, status] of [
    ['/dropped', 'succeeded'],
    ['/limited', 'denied'],
  ]) {
    const gaveUp = new AbortController();
    const before = (await runtime.events(id, 'call.finished')).length;
    post(path, {}, { signal: gaveUp.signal }).catch(() => {});
    await expect.poll(async () => (await runtime.events(id, 'call.finished')).length).toBeGreaterThan(before);
    gaveUp.abort();
    await expect.poll(async () => (await runtime.tools(id)).at(-1).status).toBe(status);
  }
});

test('calls that arrive at once get steps of their own', async ({ start, defer, expect }) => {
  const runtime = await start(coder((await startApi()).credential()));
  const { id, ask } = await asProcess(runtime, defer);
  await Promise.all([1, 2, 3, 4].map((page) => ask(`/things?page=${page}`)));
  expect((await runtime.operations(id)).map(({ step }) => step).sort()).toEqual(['1', '2', '3', '4']);
});

test.concurrent("a GET's body, a file's name and a packed answer pass as what they are", async ({
  start,
  defer,
  expect,
}) => {
  const disposition = Buffer.from('attachment; filename="résumé-日本.pdf"').toString('latin1');
  const api = await startApi(({ headers: { range } }, response) => {
    const headers = { 'content-disposition': disposition, 'content-encoding': 'gzip', 'content-md5': 'of the packed' };
    response.writeHead(range ? 206 : 200, headers).end(gzipSync('Found.').subarray(0, range && 10));
  });
  const runtime = await start(coder(api.credential()));
  const { ask, tokens } = await asProcess(runtime, defer);
  const url = `${runtime.url}/gateway/vendor/_search`;
  const headers = { authorization: `Bearer ${tokens.LEDGERUN_TOKEN}` };
  const found = await request(url, { method: 'GET', headers, body: '{"q":1}' });
  expect([api.requests[0].body, await found.body.text(), found.headers['content-md5']]).toEqual([
    '{"q":1}',
    'Found.',
    undefined,
  ]);
  expect((await ask('/file')).headers.get('content-disposition')).toBe(disposition);
  expect(await (await ask('/file', { headers: { range: 'bytes=0-9' } })).text()).toMatch(/packed with gzip/);
  expect([api.requests.length, (await fetch(url)).headers.get('www-authenticate')]).toEqual([
    3,
    'Basic realm="ledgerun"',
  ]);
});
