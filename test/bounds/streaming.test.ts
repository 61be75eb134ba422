import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { createAnthropic } from '@ai-sdk/anthropic';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { startCluster } from '../support/cluster.js';
import { agent, latch, onBothStores, test } from '../support/runtime.js';
import { vendorTool } from '../support/vendor.js';

/** A provider that streams. `respond` gets a function that sends one event. */
async function startStreaming(respond) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const number = requests.push(await json(request));
    response.writeHead(200, { 'content-type': 'text/event-stream', 'x-request-id': `req_${number}` });
    await respond((data) => response.write(`data: ${JSON.stringify(data)}\n\n`), number, response);
    response.end();
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return { baseURL: `http://127.0.0.1:${server.address().port}/v1`, apiKey: 'stand-in', requests };
}

const chunk = (delta, finish_reason?, usage?) => ({ choices: [{ index: 0, delta, finish_reason }], usage });
const last = chunk({}, 'stop', { prompt_tokens: 10, completion_tokens: 5 });
const compatible = (provider) => createOpenAICompatible({ name: 'local', ...provider })('m');

onBothStores('text', (database) => {
  test('reaches a listener on another process as it comes, resumes by id, and stays out of history', async ({
    defer,
    folder,
    expect,
  }) => {
    const more = latch();
    const provider = await startStreaming(async (send) => {
      send(chunk({ content: 'Marker-one \ud83d' }));
      await more.opened;
      for (const data of [chunk({ content: '\ude00 two' }), last]) send(data);
    });
    const cluster = await startCluster(
      { defer, folder },
      [agent([], [], { model: compatible(provider) })],
      await database(),
    );
    await cluster.addWorker();
    const { id } = await cluster.client.runs.launch({ agent: 'agent', input: 'Go.', stream: true });
    const items = [];
    for await (const item of cluster.client.runs.stream(id)) if (items.push(item) && item.type === 'text') break;
    expect(items.at(-1).text).toBe('Marker-one ');
    more.open();
    for await (const item of cluster.client.runs.stream(id, { after: items.at(-1).id })) items.push(item);

    expect(items.map(({ text }) => text ?? '').join('')).toBe('Marker-one 😀 two');
    expect(items.flatMap(({ seq }) => seq ?? []).slice(0, 4)).toEqual([1, 2, 3, 4]);
    const { events } = await cluster.temporal.client.workflow.getHandle(id).fetchHistory();
    const payloads = events.flatMap((event) => event.activityTaskCompletedEventAttributes?.result.payloads ?? []);
    expect(payloads.map(({ data }) => Buffer.from(data).includes('Marker'))).toEqual([false]);
    await expect.poll(() => cluster.trail.database.sql.selectFrom('texts').selectAll().execute()).toEqual([]);
  });
});

test.concurrent.for([
  ['is cut', (response) => response.destroy()],
  ['ends quietly', () => {}],
])(
  'a stream that %s halfway through a tool call gives a reset and one clean answer',
  async ([, breakOff], { start, expect }) => {
    const heard = latch();
    const provider = await startStreaming(async (send, number, response) => {
      if (number > 1) return [chunk({ content: 'No payment is due.' }), last].forEach(send);
      send(
        chunk({
          content: 'I will pay ',
          tool_calls: [{ index: 0, id: 'call_1', function: { name: 'pay', arguments: '{"amount":1' } }],
        }),
      );
      await heard.opened;
      breakOff(response);
    });
    const config = { prices: { m: { input: 1, output: 1 } } };
    const runtime = await start(
      agent(vendorTool({}, { approval: 'call' }), [], { model: compatible(provider), stream: true }),
      { config },
    );
    const { id } = await runtime.client.runs.launch({ agent: 'agent', input: 'Go.' });
    const seen = [];
    for await (const { type, text } of runtime.client.runs.stream(id)) {
      if (type === 'text' || type === 'reset') heard.open(seen.push(text ?? type));
    }
    expect(seen).toEqual(['I will pay ', 'reset', 'No payment is due.']);
    expect((await runtime.client.approvals.list()).approvals).toEqual([]);
    const [{ calls }] = await runtime.operations(id);
    expect(calls.map(({ usd, vendorRequestId }) => [usd > 0, vendorRequestId])).toEqual([
      [true, 'req_1'],
      [true, 'req_2'],
    ]);
  },
);

test('a streamed reply keeps its reasoning signature, tool call and usage', async ({ start, expect }) => {
  const block = (index, content_block, ...deltas) => [
    { type: 'content_block_start', index, content_block },
    ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
    { type: 'content_block_stop', index },
  ];
  const thinking = block(
    0,
    { type: 'thinking', thinking: '' },
    { type: 'thinking_delta', thinking: 'Pay it.' },
    { type: 'signature_delta', signature: 'sig-1' },
  );
  const use = block(
    1,
    { type: 'tool_use', id: 'toolu_1', name: 'pay', input: {} },
    { type: 'input_json_delta', partial_json: '{"amount":1}' },
  );
  const provider = await startStreaming((send, number) =>
    [
      { type: 'message_start', message: { id: 'msg', usage: { input_tokens: 10 } } },
      ...(number === 1
        ? [...thinking, ...use]
        : block(0, { type: 'text', text: '' }, { type: 'text_delta', text: 'Paid.' })),
      {
        type: 'message_delta',
        delta: { stop_reason: number === 1 ? 'tool_use' : 'end_turn' },
        usage: { output_tokens: 5 },
      },
      { type: 'message_stop' },
    ].forEach(send),
  );
  const runtime = await start(
    agent(vendorTool({}, { run: () => 1 }), [], {
      model: createAnthropic(provider)('claude-sonnet-4-5'),
      stream: true,
    }),
  );
  expect(await runtime.run('agent', 'Go.')).toMatchObject({ output: 'Paid.', usage: { tokens: 30 } });
  expect(provider.requests[1].messages[1].content).toMatchObject([
    { thinking: 'Pay it.', signature: 'sig-1' },
    { id: 'toolu_1', input: { amount: 1 } },
  ]);
});

test('a run that does not stream gives each text whole', async ({ start, expect }) => {
  const runtime = await start(agent([], ['One two three.']));
  const { id } = await runtime.run('agent', 'Go.');
  const texts = [];
  for await (const item of runtime.client.runs.stream(id)) if (item.type === 'text') texts.push(item.text);
  expect(texts).toEqual(['One two three.']);
});
