import { createAnthropic } from '@ai-sdk/anthropic';
import { createOpenAI } from '@ai-sdk/openai';
import { ledgerun } from '../support/processes.js';
import { chatCompletion, startProvider } from '../support/provider.js';
import { agent, latch, onBothStores, pay, report, test } from '../support/runtime.js';
import { startVendor, vendorTool } from '../support/vendor.js';

const free = { prices: { scripted: { input: 0, output: 0 } } };
const tasks = (count) =>
  Array.from({ length: count }, (_, index) => ({ tool: 'child', args: { task: String(index) } }));

onBothStores('a usd budget', (database) => {
  test('for three calls lets ten children make exactly three, until a person raises it', async ({ start, expect }) => {
    const vendor = await startVendor();
    const child = agent(vendorTool(vendor, { usd: 0.1 }), [({ input }) => pay(Number(input)), 'Paid.'], {
      name: 'child',
    });
    const runtime = await start(agent([], [tasks(10), 'Done.'], { agents: [child], budget: { usd: 0.3 } }), {
      config: free,
      databaseUrl: await database(),
    });
    const { id } = await runtime.run('agent', 'Go.');
    const statuses = async () =>
      (await runtime.client.runs.list({ under: id })).runs
        .map(({ status }) => status)
        .sort()
        .join();
    await expect.poll(statuses).toBe([...Array(3).fill('completed'), ...Array(7).fill('waiting')].join());
    expect(vendor.effects).toHaveLength(3);
    expect(await runtime.client.runs.get(id)).toMatchObject({
      waitingFor: ['budget'],
      spent: { usd: 0.3 },
      pause: expect.stringContaining('The usd budget is $0.30. Spent: $0.30, and the next call needs up to $0.10.'),
    });

    const [paused] = (await runtime.client.runs.list({ under: id, status: 'waiting' })).runs;
    await expect(runtime.client.runs.resume(paused.id, { budget: { usd: 9 } })).rejects.toThrow(
      `when you resume ${id}`,
    );
    const raise = (client) => client.runs.resume(id, { budget: { usd: 1 } });
    await expect(raise(await runtime.clientOf('approver', ['approver']))).rejects.toMatchObject({ code: 'forbidden' });
    await raise(await runtime.clientOf('controller', ['budget']));
    expect(await runtime.ended(id)).toMatchObject({ status: 'completed', spent: { usd: 1 } });
    expect(vendor.effects).toHaveLength(10);
  });

  test("of a tenant's day holds across runs, and spares other tenants", async ({ start, expect }) => {
    const vendor = await startVendor();
    const config = { ...free, tenants: { default: { dailyBudget: { usd: 2 } } } };
    const runtime = await start(agent(vendorTool(vendor, { usd: 1 })), { config, databaseUrl: await database() });
    const runs = await Promise.all([1, 2, 3, 4, 5].map(() => runtime.run('agent', 'Go.')));
    const paused = runs.filter(({ status }) => status === 'waiting');
    expect([paused.length, vendor.effects.length]).toEqual([3, 2]);
    expect(paused[0].pause).toMatch(/of the tenant for today is \$2\.00/);
    const other = await runtime.clientOf('neighbour', ['launcher'], 'other');
    expect((await other.runs.wait((await other.runs.launch({ agent: 'agent', input: 'Go.' })).id)).status).toBe(
      'completed',
    );

    await expect(runtime.client.runs.resume(paused[0].id, { budget: { usd: 9 } })).rejects.toThrow(/tenantBudget/);
    await runtime.client.runs.resume(paused[0].id, { tenantBudget: { usd: 5 } });
    for (const { id } of paused) expect((await runtime.ended(id)).status).toBe('completed');
  });
});

test('a model without a price is refused under a usd limit, and never shown as free', async ({ start, expect }) => {
  const child = agent([], ['Hello.'], { name: 'child' });
  const runtime = await start(agent([], [tasks(1), report], { agents: [child] }));
  const refused = await runtime.run('agent', 'Go.', { budget: { usd: 1 } });
  expect(refused).toMatchObject({
    status: 'failed',
    usage: { calls: 0 },
    error: expect.stringContaining("prices: { 'scripted'"),
  });
  expect((await runtime.run('agent', 'Go.')).spent).toMatchObject({ usd: 0, unpriced: 3 });
});

test('a call waits for open reservations, and nobody is paused if they leave room', async ({ start, expect }) => {
  const answer = latch();
  const child = agent([], [() => answer.opened], { name: 'child', settings: { maxOutputTokens: 10_000 } });
  const runtime = await start(agent([], [tasks(4), 'Done.'], { agents: [child], budget: { tokens: 15_000 } }));
  const { id } = await runtime.client.runs.launch({ agent: 'agent', input: 'Go.' });
  const operations = async () =>
    (
      await Promise.all((await runtime.client.runs.list({ under: id })).runs.map((run) => runtime.operations(run.id)))
    ).flat();
  await expect
    .poll(async () => (await operations()).map(({ queued }) => queued).sort())
    .toEqual([null, 'reservation', 'reservation', 'reservation']);
  answer.open('Hello.');
  expect((await runtime.client.runs.wait(id)).status).toBe('completed');
});

test.concurrent.for([
  [
    'OpenAI',
    (provider) => createOpenAI(provider).chat('gpt-4o'),
    {
      ...chatCompletion('Hi.'),
      usage: { prompt_tokens: 1000, completion_tokens: 100, prompt_tokens_details: { cached_tokens: 800 } },
    },
    (200 * 2.5 + 800 * 1.25 + 100 * 10) * 1000,
  ],
  [
    'Anthropic',
    (provider) => createAnthropic(provider)('claude-sonnet-4-5'),
    {
      type: 'message',
      content: [{ type: 'text', text: 'Hi.' }],
      stop_reason: 'end_turn',
      usage: { input_tokens: 100, cache_read_input_tokens: 800, cache_creation_input_tokens: 100, output_tokens: 100 },
    },
    (100 * 3 + 800 * 0.3 + 100 * 3.75 + 100 * 15) * 1000,
  ],
])('cached tokens from %s are counted once, at their price', async ([, model, answer, nanoUsd], { start, expect }) => {
  const provider = await startProvider(() => answer);
  const runtime = await start(agent([], [], { model: model(provider) }));
  const { id, usage } = await runtime.run('agent', 'Go.');
  expect(usage).toMatchObject({ tokens: 1100, inputTokens: 1000, cacheReadTokens: 800, usd: nanoUsd / 1e9 });
  const env = { LEDGERUN_URL: runtime.url, LEDGERUN_TOKEN: runtime.token };
  for (const command of ['show', 'report'])
    expect((await ledgerun([command, id], { env })).stdout).toContain('1000 (800 cached) → 100 tokens');
  expect((await runtime.events(id, 'call.finished'))[0].data).toMatchObject({
    cost: { nanoUsd },
    rate: { output: expect.any(Number) },
  });
  expect(provider.requests[0].max_tokens).toBe(8192);
});

test('a failed call and one without usage still cost, and an overrun is recorded', async ({ start, expect }) => {
  const answers = [
    [500, { error: { message: 'Down.' } }],
    { ...chatCompletion('Hi.'), usage: undefined },
    { ...chatCompletion('Hi.'), usage: { prompt_tokens: 5000, completion_tokens: 1 } },
  ];
  const provider = await startProvider((_, number) => answers[number - 1]);
  const runtime = await start(
    agent([], [], {
      model: createOpenAI(provider).chat('gpt-4o'),
      settings: { maxOutputTokens: 50 },
      retry: { delay: 1 },
    }),
  );
  const [first, second] = [await runtime.run('agent', 'Go.'), await runtime.run('agent', 'Go.')];
  const { reserved } = (await runtime.events(first.id, 'call.prepared'))[0].data;
  const bills = async ({ id }) => (await runtime.events(id, 'call.finished')).map(({ data }) => data);
  expect(await bills(first)).toMatchObject([{ cost: { tokens: reserved.tokens - 50 } }, { cost: reserved }]);
  expect(await bills(second)).toMatchObject([{ overrun: { tokens: 5001 - reserved.tokens } }]);
});

test('a launch may lower a budget, and raise it only with the role', async ({ start, expect }) => {
  const runtime = await start(agent([], ['Hi.'], { budget: { steps: 5, usd: 1 } }), { config: free });
  const launch = async (roles, budget) =>
    (await runtime.clientOf('platform', ['launcher', ...roles])).runs.launch({ agent: 'agent', input: 'Go.', budget });
  expect((await launch([], { steps: 2, usd: 0 })).budget).toMatchObject({ steps: 2, usd: 0 });
  await expect(launch([], { steps: 2, usd: 2 })).rejects.toThrow(/agent's usd budget needs the role budget/);
  expect((await launch(['budget'], { usd: 2 })).budget).toMatchObject({ steps: 5, usd: 2 });
});

test('the errors budget pauses a run', async ({ start, expect }) => {
  const runtime = await start(
    agent(vendorTool(await startVendor(404)), ({ turn }) => pay(turn), { budget: { errors: 2 } }),
  );
  expect(await runtime.run('agent', 'Go.')).toMatchObject({ waitingFor: ['budget'], usage: { errors: 2, steps: 4 } });
});
