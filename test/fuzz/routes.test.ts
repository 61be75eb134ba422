import * as fc from 'fast-check';
import { expect } from 'vitest';
import { z } from 'zod';
import { routes } from '../../server/routes.js';
import { call, tool } from '../support/evidence.js';
import { agent, onBothStores, report, test } from '../support/runtime.js';
import { awkwardText, depth, nearly, TIMEOUT_MS } from './arbitraries.js';

const encoded = (value) =>
  encodeURIComponent((typeof value === 'string' ? value : JSON.stringify(value)).toWellFormed());
const headers = fc.dictionary(
  fc.constantFrom(
    ...['tenant', 'on-behalf-of', 'purpose', 'reveal'].map((name) => `ledgerun-${name}`),
    ...['idempotency-key', 'traceparent', 'last-event-id'],
  ),
  awkwardText.map((text) => encoded(text).slice(0, 2000)),
  { maxKeys: 1 },
);

/** Runs in each state that a route can act on, and the values that name them. */
async function populate(runtime) {
  const names = ['reads', 'asks', 'doubts', 'talks'];
  const runs = (await Promise.all(names.map((name) => runtime.run(name, 'Go.')))).map(({ id }) => id);
  const [approval] = await runtime.pending(runs[1]);
  const [doubt] = await runtime.tools(runs[2]);
  const [started] = await runtime.events(runs[0]);
  return {
    ids: { runs, approvals: [approval.id], operations: [doubt.id] },
    known: {
      ...{ agent: names, run: runs, with: runs, at: ['1', '1.1'], step: ['1', '1.1'], tool: ['ask'] },
      ...{ digest: [approval.digest, started.content.input.digest], sha256: ['0'.repeat(64)] },
    },
  };
}

function requestsTo(route, { ids, known }) {
  const valuesOf = (shape) =>
    shape ? nearly(z.toJSONSchema(shape, { io: 'input', unrepresentable: 'any' }), known) : fc.constant(undefined);
  const mostly = (usual, other) => fc.oneof({ weight: 6, arbitrary: usual }, other);
  return fc
    .record({
      id: mostly(fc.constantFrom(...(ids[route.path.split('/')[2]] ?? ids.runs)), awkwardText),
      digest: mostly(fc.constantFrom(...known.digest), awkwardText),
      query: valuesOf(route.query),
      body: valuesOf(route.body),
      headers: mostly(fc.constant({}), headers),
    })
    .map(({ id, digest, query, body, headers }) => {
      // `wait` would hold the answer back.
      const pairs = Object.entries(query ?? {}).filter(([name]) => name !== 'wait');
      const search = pairs.map((pair) => pair.map(encoded).join('=')).join('&');
      const path = route.path.replace(':id', encoded(id)).replace(':digest', encoded(digest));
      return { method: route.method, path: `${path}?${search}`, headers, body: JSON.stringify(body) };
    });
}

onBothStores('the HTTP API', (database) => {
  test('answers no request with a server error', { timeout: TIMEOUT_MS }, async ({ start }) => {
    const using = (name, one) => agent(one, [call(one.name), report], { name });
    const runtime = await start(
      [
        using(
          'reads',
          tool('read', () => 1),
        ),
        using(
          'asks',
          tool('ask', () => 1, { effect: 'irreversible', approval: 'call' }),
        ),
        using(
          'doubts',
          tool('drop', () => Promise.reject(new Error('Lost.')), { effect: 'irreversible', approval: 'none' }),
        ),
        agent([], ['Hello.'], { name: 'talks', conversation: true }),
      ],
      { databaseUrl: await database() },
    );
    const world = await populate(runtime);
    const ends = (route) => Number(/revo|eras|lock|close|deny/.test(route.path));
    const [failures, statuses] = [[], new Set()];
    for (const route of routes.toSorted((a, b) => ends(a) - ends(b))) {
      for (const { path, headers, ...init } of await fc.sample(requestsTo(route, world), depth(10))) {
        const response = await fetch(runtime.url + path, {
          ...init,
          headers: { ...headers, authorization: `Bearer ${runtime.token}` },
        });
        const text = response.ok && route.format === 'events' ? await response.body.cancel() : await response.text();
        statuses.add(response.status);
        if (response.status >= 500) failures.push({ path, headers, ...init, text });
      }
    }
    expect(failures).toEqual([]);
    expect([...statuses]).toEqual(expect.arrayContaining([200, 201, 400, 404]));
    expect((await runtime.client.verify()).faults).toEqual([]);
  });
});
