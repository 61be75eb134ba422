import * as fc from 'fast-check';
import { defineAgent } from 'ledgerun';
import { expect } from 'vitest';
import { asProcess, startApi } from '../support/api.js';
import { tool } from '../support/evidence.js';
import { onBothStores, test } from '../support/runtime.js';
import { altered, awkwardJson, awkwardText, depth, madeOf, TIMEOUT_MS } from './arbitraries.js';

const json = (values) => values.map((value) => JSON.stringify(value));
const header = awkwardText.map((text) => encodeURIComponent(text.toWellFormed()).slice(0, 2000));
const toolCall = { jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name: 'echo', arguments: { id: 'a' } } };

const requests = fc.oneof(
  fc.record({
    path: madeOf('/', '%00', '%', '%ff', '%2f', '?', 'id=', '&', 'a').map((end) => `/gateway/vendor/v1/a${end}`),
    body: fc.oneof(awkwardText, json(fc.record({ id: awkwardJson }))),
    headers: fc.dictionary(fc.constantFrom('content-type', 'idempotency-key', 'x-other'), header, { maxKeys: 1 }),
  }),
  fc.record({
    path: fc.constant('/gateway/vendor/v1/chat/completions'),
    body: json(altered({ model: 'm', max_tokens: 1, n: 1, stream: false })),
  }),
  fc.record({ path: fc.constant('/mcp'), body: json(altered(toolCall)) }),
  fc.record({ path: fc.constant('/sign-in'), body: fc.oneof(awkwardText, json(altered({ code: 'a' }))) }),
);

onBothStores('the gateway', (database) => {
  test('answers no request with a server error', { timeout: TIMEOUT_MS }, async ({ start, defer }) => {
    const api = await startApi(({ body }) => ({ id: body.slice(0, 20), body }));
    const routes = [{ path: '/v1/*', effect: 'read', ids: ['id'] }];
    const coder = defineAgent({
      name: 'coder',
      external: true,
      credentials: [api.credential({ routes, provider: 'openai' })],
      tools: [tool('echo', (args) => args, { ids: ['id'], polling: true })],
    });
    const runtime = await start(coder, { databaseUrl: await database() });
    const [failures, statuses] = [[], new Set()];
    for (const { path, body, headers } of await fc.sample(requests, depth(25))) {
      // A run that has made many errors would pause, and hold its next request back.
      const { id, tokens } = await asProcess(runtime, defer);
      const left = new AbortController();
      let answer: { status: number; text: string } | undefined;
      fetch(runtime.url + path, {
        method: 'POST',
        body,
        headers: {
          accept: 'application/json, text/event-stream',
          authorization: `Bearer ${tokens.LEDGERUN_TOKEN}`,
          'content-type': 'application/json',
          ...headers,
        },
        signal: left.signal,
      })
        .then(async (response) => {
          answer = { status: response.status, text: await response.text() };
        })
        .catch(() => {});
      // A model call that asks for very many tokens waits for more budget.
      const isHeld = async () => (await runtime.client.runs.get(id)).waitingFor.includes('budget');
      await expect.poll(async () => answer !== undefined || isHeld(), { message: `${path} ${body}` }).toBe(true);
      left.abort();
      statuses.add(answer?.status);
      if (answer && answer.status >= 500) failures.push({ path, body, headers, ...answer });
    }
    expect(failures).toEqual([]);
    expect([...statuses]).toEqual(expect.arrayContaining([200, 400]));
    expect((await runtime.client.verify()).faults).toEqual([]);
  });
});
