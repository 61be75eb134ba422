import { createAnthropic } from '@ai-sdk/anthropic';
import { createOpenAI } from '@ai-sdk/openai';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { scriptedModel } from 'ledgerun/testing';
import { z } from 'zod';
import { generateStreaming } from '../../activities/channels/model/stream.js';
import { boundOf } from '../../activities/channels/proxy/model.js';
import { chatCompletion, startProvider } from '../support/provider.js';
import { agent, latch, test } from '../support/runtime.js';
import { vendorTool } from '../support/vendor.js';

const tool = vendorTool({}, { run: ({ amount }) => ({ paid: amount }) });
const compatible = (provider) =>
  createOpenAICompatible({ name: 'local', supportsStructuredOutputs: true, ...provider })('m');

test('Anthropic gets its reasoning signature back, also after a restart, and its calls are attributed', async ({
  start,
  expect,
}) => {
  const thinking = { type: 'thinking', thinking: 'Pay it.', signature: 'sig-1' };
  const use = { type: 'tool_use', id: 'toolu_1', name: 'pay', input: { amount: 1 } };
  const provider = await startProvider((_, number) => ({
    type: 'message',
    id: `msg_${number}`,
    content: number === 1 ? [thinking, use] : [{ type: 'text', text: 'Paid.' }],
    stop_reason: number === 1 ? 'tool_use' : 'end_turn',
    usage: { input_tokens: 10, cache_read_input_tokens: 90, output_tokens: 5 },
  }));
  const settings = { providerOptions: { anthropic: { thinking: { type: 'enabled', budgetTokens: 1024 } } } };
  const payer = agent({ ...tool, approval: 'call' }, [], {
    model: createAnthropic(provider)('claude-sonnet-4-5'),
    settings,
  });
  const before = await start(payer);
  const { id } = await before.run('agent', 'Go.');
  await before.stop();
  const after = await start(payer);
  await after.approve((await after.pending(id))[0]);
  expect(await after.ended(id)).toMatchObject({
    output: 'Paid.',
    usage: { inputTokens: 200, cacheReadTokens: 180, outputTokens: 10 },
  });
  expect(provider.requests[1].messages.slice(1)).toMatchObject([
    { role: 'assistant', content: [thinking, use] },
    { role: 'user', content: [{ type: 'tool_result', tool_use_id: 'toolu_1', content: '{"paid":1}' }] },
  ]);
  expect((await after.operations(id))[0]).toMatchObject({
    name: 'claude-sonnet-4-5',
    externalPrincipal: 'anthropic',
    calls: [{ vendorRequestId: 'req_1' }],
  });
});

test('OpenAI gets its encrypted reasoning back, and is asked for structured output', async ({ start, expect }) => {
  const reasoning = { type: 'reasoning', id: 'rs_1', encrypted_content: 'sealed', summary: [] };
  const call = { type: 'function_call', id: 'fc_1', call_id: 'call_1', name: 'pay', arguments: '{"amount":1}' };
  const message = {
    type: 'message',
    role: 'assistant',
    id: 'msg_1',
    content: [{ type: 'output_text', text: '{"total":1}', annotations: [] }],
  };
  const provider = await startProvider((_, number) => ({
    id: `resp_${number}`,
    created_at: 1,
    model: 'gpt-5',
    output: number === 1 ? [reasoning, call] : [message],
    usage: { input_tokens: 10, output_tokens: 5 },
  }));
  const fields = {
    model: createOpenAI(provider)('gpt-5'),
    output: z.object({ total: z.number() }),
    settings: { providerOptions: { openai: { store: false } } },
  };
  const runtime = await start(agent(tool, [], fields));
  expect((await runtime.run('agent', 'Go.')).output).toEqual({ total: 1 });
  expect(provider.requests[1].input.slice(1)).toMatchObject([
    { type: 'reasoning', encrypted_content: 'sealed' },
    { type: 'function_call', call_id: 'call_1' },
    { type: 'function_call_output', output: '{"paid":1}' },
  ]);
  // Strict mode, OpenAI's default, refuses a schema that leaves this out.
  expect(provider.requests[0].text.format.schema.additionalProperties).toBe(false);
});

test('each request to a provider is one recorded call', async ({ start, expect }) => {
  const busy = { error: { message: 'Busy.' } };
  const provider = await startProvider((_, number) => [[429, busy], [500, busy], chatCompletion('Done.')][number - 1]);
  const runtime = await start(agent([], [], { model: compatible(provider), retry: { delay: 1 } }));
  const { id, output } = await runtime.run('agent', 'Go.');
  const [{ calls }] = await runtime.operations(id);
  expect(output).toBe('Done.');
  expect(calls.map(({ vendorRequestId, retryReason }) => [vendorRequestId, retryReason])).toEqual([
    ['req_1', null],
    ['req_2', 'rate_limit'],
    ['req_3', 'server_error'],
  ]);
});

test.concurrent.for([
  ['a bad key', [401, { error: { message: 'Incorrect API key.' } }], 'permission_denied', /Incorrect API key/],
  [
    'an overflow',
    [400, { error: { message: "This model's maximum context length is 8." } }],
    'context_overflow',
    /context length/,
  ],
  ['an answer that was cut off', chatCompletion('Half an', [], 'length'), 'output_limit', /maxOutputTokens/],
  ['a window that fills', chatCompletion('Half', [], 'model_context_window_exceeded'), 'context_overflow', /trim/],
  ['a paused turn', chatCompletion('Let me search', [], 'pause_turn'), 'invalid_request', /tools of its own/],
  ['a refusal', chatCompletion('I cannot help.', [], 'content_filter'), 'content_filter', /I cannot help/],
])('%s fails the run at once, with the cause', async ([, answer, category, message], { start, expect }) => {
  const runtime = await start(agent([], [], { model: compatible(await startProvider(() => answer)) }));
  const run = await runtime.run('agent', 'Go.');
  expect(run).toMatchObject({ status: 'failed', output: null, error: expect.stringMatching(message) });
  expect(await runtime.operations(run.id)).toMatchObject([{ calls: [{ error: { category } }] }]);
});

test('input may be AI SDK messages, with files in the form that each specification wants', async ({
  start,
  expect,
}) => {
  const provider = await startProvider(() => chatCompletion('Seen.'));
  const v4 = scriptedModel(({ prompt }) => JSON.stringify(prompt.at(-1).content.map(({ data }) => data)));
  const runtime = await start([
    agent([], [], { model: compatible(provider) }),
    agent([], [], { name: 'v4', model: v4 }),
    agent([], [], { name: 'v3', model: { ...v4, specificationVersion: 'v3' } }),
  ]);
  const images = ['data:image/png;base64,AAAA', 'https://example.com/a.png'];
  const input = [
    { role: 'user', content: 'Hi.' },
    { role: 'assistant', content: 'Hello.' },
    { role: 'user', content: images.map((image) => ({ type: 'image', image })) },
  ];
  await runtime.run('agent', input);
  expect(provider.requests[0].messages).toEqual([
    ...input.slice(0, 2),
    { role: 'user', content: images.map((url) => ({ type: 'image_url', image_url: { url } })) },
  ]);
  expect(JSON.parse((await runtime.run('v4', input)).output)).toEqual([
    { type: 'data', data: 'AAAA' },
    { type: 'url', url: images[1] },
  ]);
  expect(JSON.parse((await runtime.run('v3', input)).output)).toEqual(['AAAA', images[1]]);
});

test('a tool call that the output cap cut off is not made', async ({ start, expect }) => {
  const provider = await startProvider(() => chatCompletion(null, [{ id: 'call_1', name: 'pay', args: {} }], 'length'));
  const runtime = await start(
    agent({ ...tool, input: z.object({ only: z.string().optional() }) }, [], { model: compatible(provider) }),
  );
  const { id, status } = await runtime.run('agent', 'Go.');
  expect([status, await runtime.tools(id)]).toEqual(['failed', []]);
});

test('an answer that the provider says has broken off is asked for again', async ({ start, expect }) => {
  const provider = await startProvider((_, number) =>
    number === 1 ? chatCompletion('Half', [], 'error') : chatCompletion('Whole.'),
  );
  const runtime = await start(agent([], [], { model: compatible(provider), retry: { delay: 1 } }));
  expect(await runtime.run('agent', 'Go.')).toMatchObject({ output: 'Whole.', usage: { errors: 1 } });
});

test('a photo reserves what an image can cost, and a document its size', async ({ start, expect }) => {
  const runtime = await start(agent([], ['Seen.'], { budget: { tokens: 100_000 } }));
  const statusWith = async (mediaType) =>
    (await runtime.run('agent', [{ role: 'user', content: [{ type: 'file', mediaType, data: 'A'.repeat(2 ** 21) }] }]))
      .status;
  expect([await statusWith('image/jpeg'), await statusWith('application/pdf')]).toEqual(['completed', 'waiting']);
  const data = 'A'.repeat(2 ** 21);
  const image = { type: 'image', source: { data } };
  const reserved = (...content) => {
    const body = { messages: [{ role: 'user', content }] };
    return boundOf({ body, raw: { body: JSON.stringify(body) }, path: '' }).inputTokens;
  };
  expect(
    reserved(image, { type: 'tool_result', content: [{ type: 'image_url', image_url: { url: data } }] }),
  ).toBeLessThan(101_000);
  expect(reserved({ type: 'tool_use', input: [image] })).toBeGreaterThan(data.length);
});

test('an answer is on record also if the next message is there already', async ({ start, expect }) => {
  const sent = latch();
  const script = ({ turn }) => sent.opened.then(() => `Answer ${turn}.`);
  const runtime = await start(agent([], script, { conversation: true, budget: { steps: 2 } }));
  const { id } = await runtime.client.runs.launch({ agent: 'agent', input: 'Go.' });
  for (const text of ['And?', 'And?']) await runtime.client.runs.send(id, text);
  sent.open();
  expect(await runtime.waitingFor(id, 'budget')).toMatchObject({ output: 'Answer 1.' });
  expect(await runtime.events(id, 'message.answered')).toHaveLength(2);
});

test("OpenAI's final answer is parsed without the remarks before it", async ({ start, expect }) => {
  const message = (phase, text) => ({
    type: 'message',
    role: 'assistant',
    id: phase,
    phase,
    content: [{ type: 'output_text', text, annotations: [] }],
  });
  const provider = await startProvider(() => ({
    id: 'resp_1',
    output: [message('commentary', 'Let me add that up.'), message('final_answer', '{"total":3}')],
    usage: { input_tokens: 10, output_tokens: 5 },
  }));
  const fields = { model: createOpenAI(provider)('gpt-5'), output: z.object({ total: z.number() }) };
  const runtime = await start(agent([], [], fields));
  expect([(await runtime.run('agent', 'Go.')).output, provider.requests.length]).toEqual([{ total: 3 }, 1]);
});

test("a streamed reply keeps its citations, and none of the stream's pings", async ({ expect }) => {
  const citations = [{ citedText: 'Paid in full.' }];
  const parts = [
    { type: 'text-start', id: 'a' },
    { type: 'ping' },
    { type: 'text-delta', id: 'a', delta: 'Paid.' },
    { type: 'text-end', id: 'a', citations },
    { type: 'finish', finishReason: { unified: 'stop' } },
  ];
  const model = { doStream: () => ({ stream: ReadableStream.from(parts) }) };
  const { content } = await generateStreaming(model, {}, { headers() {}, text() {} });
  expect(content).toEqual([{ type: 'text', text: 'Paid.', citations }]);
});
