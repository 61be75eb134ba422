import { defineAgent } from 'ledgerun';
import { scriptedModel } from 'ledgerun/testing';
import { expect } from 'vitest';
import { call, tool } from '../support/evidence.js';
import { agent, test } from '../support/runtime.js';

const blind = tool('blind', () => 'Done.', { effect: 'reversible' });
const save = tool('save', ({ content }, { artifact }) => artifact({ name: 'out', content }));
const unit = tool('unit', ({ artifacts }, { check }) =>
  check({ name: 'unit', artifacts, criteria: [{ name: 'ok', passed: true }] }),
);
const helper = (tools, steps, fields = {}) =>
  defineAgent({ name: 'helper', tools, model: scriptedModel([...steps, 'Done.']), ...fields });
const delegate = call('helper', { task: 'Help.' });

test("a critical sub-agent goes on once its parent's gap is excepted", async ({ start }) => {
  const child = helper([tool('ship', () => 1, { effect: 'irreversible' })], [call('ship')], { critical: true });
  const { run, client, ended } = await start(agent(blind, [call('blind'), delegate, 'Done.'], { agents: [child] }));
  const { id } = await run('agent', 'Go.');
  const { gaps, subRuns } = await client.runs.report(id);
  await client.runs.except(subRuns[0].id, { for: gaps[0].id, reason: 'Looked.' });
  await expect.poll(async () => (await client.runs.report(id)).gaps.length, { timeout: 20_000 }).toBe(2);
  await client.runs.except(id, { for: (await client.runs.report(id)).gaps[1].id, reason: 'Looked.' });
  expect((await ended(id)).status).toBe('completed');
});

test("a critical run takes no irreversible step over a waiting sub-agent's gap", async ({ start }) => {
  const sent = [];
  const ship = tool('ship', () => sent.push(1), { effect: 'irreversible', approval: 'call' });
  const parent = agent(ship, [[delegate, call('ship')], 'Done.'], {
    critical: true,
    agents: [helper([blind], [call('blind')])],
  });
  const { run, client, waitingFor, pending, approve } = await start(parent);
  const { id } = await run('agent', 'Go.');
  await waitingFor(id, 'breaker');
  const hasAsked = async () => (await pending(id)).length > 0 || (await client.runs.get(id)).pause !== null;
  await expect.poll(hasAsked, { timeout: 20_000 }).toBe(true);
  for (const request of await pending(id)) {
    expect(request.missingEvidence).toEqual([expect.stringContaining('blind')]);
    await approve(request);
  }
  await expect.poll(async () => (await client.runs.get(id)).pause, { timeout: 20_000 }).not.toBeNull();
  expect(sent).toEqual([]);

  await client.runs.except(id, { for: (await client.runs.report(id)).gaps[0].id, reason: 'Looked.' });
  await expect
    .poll(async () => (await Promise.all((await pending(id)).map(approve))) && sent, { timeout: 20_000 })
    .toEqual([1]);
});

test("a sub-agent's check is judged by the whole tree, in every report and approval", async ({ start }) => {
  const child = helper([unit], [call('unit', { artifacts: ['out'] })], { tasks: [{ name: 'test', checks: ['unit'] }] });
  const ask = tool('ask', () => 1, { approval: 'call' });
  const script = [
    call('save', { content: '1' }),
    delegate,
    call('ask', { n: 1 }),
    call('save', { content: '2' }),
    call('ask', { n: 2 }),
  ];
  const { run, client, pending, approve, events } = await start(agent([save, ask], script, { agents: [child] }));
  const { id } = await run('agent', 'Go.');
  const childId = (await client.runs.report(id)).subRuns[0].id;
  const standing = async () => [
    ...(await Promise.all([id, childId].map(async (one) => (await client.runs.report(one)).tasks[0].status))),
    ...(await pending(id))[0].missingEvidence,
  ];
  expect(await standing()).toEqual(['done', 'done']);
  await approve((await pending(id))[0]);
  await expect.poll(() => events(id, 'approval.requested'), { timeout: 20_000 }).toHaveLength(2);
  expect(await standing()).toEqual(['open', 'open', 'The check unit ran on an older version.']);
});
