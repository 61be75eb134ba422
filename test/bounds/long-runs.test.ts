import { agent, pay, test } from '../support/runtime.js';
import { vendorTool } from '../support/vendor.js';

test('5,000 steps with one 20 MB result finish, and keep budget, approval and messages', { timeout: 300_000 }, async ({
  start,
  expect,
}) => {
  const read = vendorTool(
    {},
    { effect: 'read', approval: 'run', run: ({ amount }) => (amount === 3 ? 'x'.repeat(20 * 2 ** 20) : amount) },
  );
  const script = ({ turn, input }) => (turn < 2500 ? pay(turn) : input);
  const runtime = await start(agent(read, script, { conversation: true, budget: { steps: 5001 } }));
  const { id } = await runtime.run('agent', 'Go.');
  await runtime.client.runs.send(id, 'Sent at the start.');
  await runtime.client.runs.close(id);
  await runtime.approve((await runtime.pending(id))[0]);
  expect(await runtime.client.runs.wait(id)).toMatchObject({
    waitingFor: ['budget'],
    usage: { steps: 5001, calls: 5001 },
  });
  await runtime.client.runs.resume(id, { budget: { steps: 5002 } });
  expect(await runtime.ended(id)).toMatchObject({ status: 'completed', output: 'Sent at the start.' });

  const events = await runtime.events(id);
  expect(events.findLast(({ type }) => type === 'call.prepared').data.step).toBe('2502');
  const archives = events.filter(({ type }) => type === 'history.archived');
  expect(archives.length).toBeGreaterThanOrEqual(3);
  for (const { content } of archives) expect(content.history.bytes).toBeLessThan(2 ** 20);
  expect((await runtime.client.verify()).ok).toBe(true);
});

test('a trim hook chooses what the model is sent, and its choice is on record', async ({ start, expect }) => {
  const note = { role: 'user', content: [{ type: 'text', text: 'Earlier turns are left out.' }] };
  const trim = (messages) => (messages.length > 3 ? [messages[0], note, ...messages.slice(-2)] : messages);
  const script = ({ results, prompt }) => (results[0] === 3 ? String(prompt.length) : pay((results[0] ?? 0) + 1));
  const runtime = await start(agent(vendorTool({}, { effect: 'read', run: ({ amount }) => amount }), script, { trim }));
  const { id, output } = await runtime.run('agent', 'Go.');
  expect(output).toBe('4');
  const { content } = (await runtime.events(id, 'call.prepared')).at(-1);
  expect(await runtime.client.runs.content(id, content.trimmed)).toEqual([[0, 1], note, [5, 7]]);
});
