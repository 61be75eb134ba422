import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import proto from '@temporalio/proto';
import { Worker } from '@temporalio/worker';
import { defineTool } from 'ledgerun';
import { vi } from 'vitest';
import { z } from 'zod';
import { root } from '../support/processes.js';
import { agent, latch, onBothStores, pay, report, test } from '../support/runtime.js';
import { startVendor, vendorTool } from '../support/vendor.js';

const read = (run, fields) =>
  defineTool({ name: 'read', description: 'Read.', input: z.object({}), effect: 'read', run, ...fields });

test('a confused model gets errors that it can read, and each is on record', async ({ start, expect }) => {
  const vendor = await startVendor();
  const calls = [
    { ...pay(1), id: 'same' },
    { ...pay(1), id: 'same' },
    { tool: 'pay', args: '{"amount": ' },
    { tool: 'pay', args: { amount: 'ten' } },
    { tool: 'pay', args: `${'['.repeat(20_000)}${']'.repeat(20_000)}` },
    { tool: 'made up \u0000\ud800' },
  ];
  const runtime = await start(agent(vendorTool(vendor, { idempotent: true, repeatable: true }), [calls, report]));
  const { id, output, usage } = await runtime.run('agent', 'Go.');
  expect(JSON.parse(output).slice(2)).toEqual(
    [/not JSON/, /amount: .*expected number/, /nest deeper/, /no tool named.*The tools are: pay/].map((pattern) =>
      expect.stringMatching(pattern),
    ),
  );
  expect((await runtime.events(id, 'call.denied')).map(({ data }) => data.reason).sort()).toEqual([
    'schema',
    'schema',
    'schema',
    'unknown_tool',
  ]);
  expect([vendor.effects.length, usage.errors]).toEqual([2, 4]);
});

test('the calls of one reply run at the same time, and their results keep their order', async ({ start, expect }) => {
  const second = latch();
  const run = async ({ amount }) => (amount === 1 ? await second.opened : second.open()) ?? amount;
  const runtime = await start(agent(vendorTool({}, { run }), [[pay(1), pay(2)], report]));
  expect((await runtime.run('agent', 'Go.')).output).toBe('[1,2]');
});

test('structured output is validated, and the model may mend it twice', async ({ start, expect }) => {
  const script = ({ turn, prompt }) => (turn === 2 && prompt[0].content[0].text === 'Learn.' ? '{"total":3}' : 'three');
  const runtime = await start(agent([], script, { output: z.object({ total: z.number() }) }));
  expect(await runtime.run('agent', 'Learn.')).toMatchObject({
    status: 'completed',
    output: { total: 3 },
    usage: { errors: 2 },
  });
  expect(await runtime.run('agent', 'Never.')).toMatchObject({
    status: 'failed',
    error: expect.stringMatching(/must be JSON/),
    usage: { steps: 3 },
  });
});

onBothStores('a conversation', (database) => {
  test('answers each message in order, survives a restart, and ends when closed', async ({ start, expect }) => {
    const options = { databaseUrl: await database() };
    const said = ({ prompt }) =>
      prompt.flatMap(({ role, content }) => (role === 'user' ? content[0].text : [])).join('');
    const talker = agent([], said, { conversation: true });
    const before = await start(talker, options);
    const { id, ...first } = await before.run('agent', 'a');
    expect(first).toMatchObject({ waitingFor: ['message'], output: 'a' });
    await before.client.runs.send(id, 'b');
    expect((await before.client.runs.wait(id)).output).toBe('ab');
    await before.stop();

    const after = await start(talker, options);
    await after.client.runs.send(id, 'c');
    await after.client.runs.send(id, 'd');
    await after.client.runs.close(id);
    await expect(after.client.runs.send(id, 'e')).rejects.toMatchObject({ code: 'conflict' });
    expect(await after.ended(id)).toMatchObject({ status: 'completed', output: 'abcd' });
  });
});

test('an idle conversation completes by itself', async ({ start, expect }) => {
  const runtime = await start(agent([], ['Hello.'], { conversation: true, idleTimeout: '100ms' }));
  const { id } = await runtime.run('agent', 'Hi.');
  expect(await runtime.ended(id)).toMatchObject({ status: 'completed', output: 'Hello.' });
  expect(await runtime.events(id, 'conversation.closed')).toMatchObject([{ data: { cause: 'idle' } }]);
});

test('the first event fixes the starting state, and every event carries the identities', async ({ start, expect }) => {
  const tool = read((_, { context, tenant, work, runId }) => ({ ...context, tenant, work, runId }), { version: '3' });
  const fields = {
    version: '7',
    context: z.object({ customer: z.string() }),
    instructions: ({ context }) => `Serve ${context.customer}.`,
    skills: [{ name: 'tone', version: '2', instructions: 'Be brief.' }],
  };
  const runtime = await start(
    agent(tool, [{ tool: 'read' }, ({ prompt, results }) => JSON.stringify([prompt[0].content, ...results])], fields),
  );
  const launch = {
    work: 'CR-1',
    context: { customer: 'c_9' },
    labels: { team: 'a' },
    subjects: ['c_9'],
    purpose: 'support',
  };
  const { id, output, initiator } = await runtime.run('agent', 'Help.', launch);
  expect(JSON.parse(output)).toEqual([
    'Serve c_9.\n\n## tone\n\nBe brief.',
    { customer: 'c_9', tenant: 'default', work: 'CR-1', runId: id },
  ]);

  const events = await runtime.events(id);
  for (const event of events)
    expect(event).toMatchObject({ v: 1, runId: id, tenant: 'default', initiator: initiator.id, work: 'CR-1' });
  const [{ data, content }] = events;
  expect(data).toMatchObject({ labels: launch.labels, purpose: 'support', workSuppliedBy: initiator.id });
  const stored = await Promise.all(
    ['input', 'context', 'subjects', 'definition'].map((name) => runtime.client.runs.content(id, content[name])),
  );
  expect(stored).toMatchObject(['Help.', launch.context, ['c_9'], { name: 'agent', tools: [{ name: 'read' }] }]);
  expect(events.find((event) => event.data.name === 'read').data.versions).toEqual({
    runtime: expect.any(String),
    code: 'unversioned',
    agent: expect.stringMatching(/^7\+/),
    model: expect.stringMatching(/^scripted\/scripted\+/),
    skills: { tone: expect.stringMatching(/^2\+/) },
    tool: expect.stringMatching(/^3\+/),
  });
  await expect(runtime.run('agent', 'Help.')).rejects.toMatchObject({
    code: 'invalid',
    message: expect.stringMatching(/customer/),
  });
});

test('content is in no file or history in the clear, and the archived history replays', async ({
  start,
  folder,
  expect,
}) => {
  const marker = 'marker-7f3a';
  const tool = vendorTool(
    {},
    { approval: 'call', input: z.object({ amount: z.string() }), run: () => Promise.reject(new Error(marker)) },
  );
  const runtime = await start(agent(tool, [[pay(marker), { tool: marker }], marker], { instructions: marker }));
  const { id } = await runtime.run('agent', marker, { context: marker, subjects: [marker] });
  const [{ id: approvalId, digest }] = await runtime.pending(id);
  await runtime.client.approvals.approve(approvalId, { digest, reason: marker });
  const { unsettled } = await runtime.waitingFor(id, 'settlement');
  await runtime.client.writes.settle(unsettled[0], { outcome: 'succeeded', result: marker, reason: marker });
  await expect.poll(() => runtime.events(id, 'history.archived')).toHaveLength(1);

  const events = await runtime.events(id);
  const bytes = gunzipSync(
    Buffer.from((await runtime.client.runs.content(id, events.at(-1).content.history)).data, 'base64'),
  );
  const files = readdirSync(folder).map((name) => readFileSync(join(folder, name)));
  for (const place of [bytes, ...files]) expect(place.includes(marker)).toBe(false);
  expect(bytes.includes(events.find(({ type }) => type === 'run.completed').hash)).toBe(true);
  const workflowBundle = { codePath: `${root}dist/workflows/bundle.js` };
  await Worker.runReplayHistory({ workflowBundle }, proto.temporal.api.history.v1.History.decode(bytes), id);
});

test("a secret from the worker's environment is scrubbed from results and errors", async ({ start, defer, expect }) => {
  const secret = 'sk-test-4f9a0c7e"1b2d3e5f';
  vi.stubEnv('VENDOR_API_KEY', secret);
  defer(vi.unstubAllEnvs);
  const run = ({ amount }) =>
    amount === 1 ? { echoed: `Bearer ${secret}` } : Promise.reject(new Error(`Bad key ${secret}`));
  const runtime = await start(
    agent(vendorTool({}, { effect: 'read', retry: { attempts: 1 }, run }), [[pay(1), pay(2)], report]),
  );
  expect(JSON.parse((await runtime.run('agent', 'Go.')).output)).toEqual([
    { echoed: 'Bearer [secret]' },
    'Bad key [secret]',
  ]);
});

test('a long result is cut for the model, visibly, and kept whole', async ({ start, expect }) => {
  const whole = 'x'.repeat(3_000_000);
  const runtime = await start(
    agent(
      read(() => whole),
      [{ tool: 'read' }, ({ results }) => results[0].slice(99_999)],
    ),
  );
  const { id, output } = await runtime.run('agent', 'Go.');
  expect(output).toBe('x\n[cut: the first 100000 of 3000000 characters]');
  expect(await runtime.client.runs.content(id, (await runtime.tools(id))[0].result)).toBe(whole);
});

test('a read that was quick runs as a local activity, and a write never does', async ({ start, expect }) => {
  const script = [{ tool: 'read' }, pay(1), { tool: 'read' }, pay(2), 'Done.'];
  const runtime = await start(agent([read(() => 1), vendorTool({}, { run: () => 1 })], script));
  const { id } = await runtime.run('agent', 'Go.');
  const { events } = await runtime.temporal.client.workflow.getHandle(id).fetchHistory();
  const steps = events
    .flatMap((event) => event.activityTaskScheduledEventAttributes ?? [])
    .map(({ input }) => JSON.parse(Buffer.from(input.payloads[0].data).toString()).step);
  expect(steps).toEqual(['1', '1.1', '2', '2.1', '3', '4', '4.1', '5']);
});
