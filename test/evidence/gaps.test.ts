import { defineAgent } from 'ledgerun';
import { scriptedModel } from 'ledgerun/testing';
import { startApi } from '../support/api.js';
import { call, setter, tool } from '../support/evidence.js';
import { agent, onBothStores, test } from '../support/runtime.js';

const blind = tool('blind', () => 'Done.', { effect: 'reversible' });

test.concurrent('a run with plain tools has a report, which names what the runtime did not see', async ({
  start,
  expect,
}) => {
  const api = await startApi();
  const tools = [
    blind,
    setter(new Map()),
    tool('outside', () => fetch(api.origin).then(({ status }) => status)),
    tool('inside', (_, { fetch }) => fetch(api.origin).then(({ status }) => status)),
    tool('sloppy', (_, { check }) => check({ name: 'no criteria' })),
    tool('lost', () => Promise.reject(new Error('Reset.')), { effect: 'irreversible' }),
  ];
  const runtime = await start(
    agent(
      tools,
      tools.map(({ name }) => call(name, { key: 'a', value: 'b' })),
    ),
  );
  const { id } = await runtime.run('agent', 'Go.');
  const [{ content }] = await runtime.events(id, 'mutation.recorded');
  await runtime.trail.database.sql.deleteFrom('content').where('digest', '=', content.record.digest).execute();
  const report = await runtime.client.runs.report(id);
  expect(report.gaps.map(({ kind, why }) => `${kind} ${why.split(':')[0]}`)).toEqual([
    'unobserved_write blind',
    'outside_network outside',
    'bad_record sloppy',
    'no_outcome lost',
    'unavailable_content Content is missing or damaged.',
  ]);
  expect(report).toMatchObject({
    mandate: { input: 'Go.' },
    effects: [{ tool: 'blind' }, { mutations: [{ target: null }] }, { status: 'unknown' }],
    sources: [{ tool: 'outside' }, { tool: 'inside' }, { tool: 'sloppy' }],
    failures: [{ name: 'lost', message: 'Reset.', reaction: 'settle' }],
    claims: [],
    answer: { source: 'agent' },
  });
});

onBothStores('a critical agent', (database) => {
  test.concurrent('takes no irreversible step and does not complete over a gap, also through a sub-agent', async ({
    start,
    expect,
  }) => {
    const sent = [];
    const ship = tool('ship', () => sent.push(1), { effect: 'irreversible', approval: 'call' });
    const helper = defineAgent({ name: 'helper', tools: [ship], model: scriptedModel([call('ship'), 'Shipped.']) });
    const runtime = await start(
      agent(blind, [call('blind'), call('helper', { task: 'Ship.' }), 'Done.'], { critical: true, agents: [helper] }),
      { databaseUrl: await database() },
    );
    const { runs } = runtime.client;
    const { id, waitingFor } = await runtime.run('agent', 'Go.');
    const {
      gaps: [first],
      subRuns: [child],
    } = await runs.report(id);
    expect([waitingFor, await runtime.pending(id), (await runs.get(child.id)).pause]).toEqual([
      ['breaker'],
      [],
      expect.stringContaining(first.id),
    ]);
    await expect(runs.resume(child.id)).rejects.toThrow(/ledgerun except/);
    await expect(
      (await runtime.clientOf('anyone')).runs.except(id, { for: first.id, reason: 'Fine.' }),
    ).rejects.toMatchObject({ code: 'forbidden' });

    await runs.except(child.id, { for: first.id, reason: 'I looked.' });
    await runtime.waitingFor(id, 'approval');
    await runtime.approve((await runtime.pending(id))[0]);
    await runtime.waitingFor(id, 'breaker');
    expect([sent, (await runs.get(child.id)).pause]).toEqual([[1], expect.stringContaining('completion')]);
    await runs.except(id, { for: (await runs.report(id)).gaps[1].id, reason: 'It arrived.' });
    expect(await runtime.ended(id)).toMatchObject({ status: 'completed' });
    expect((await runs.report(id)).gaps).toMatchObject([
      { exception: { reason: 'I looked.', by: { kind: 'person' } } },
      { exception: { reason: 'It arrived.' } },
    ]);
    await expect.poll(() => runtime.events(id, 'history.archived')).toHaveLength(1);
    await runtime.replay([id, child.id]);
  });
});

test.concurrent('an approver sees which evidence is missing, and which exceptions were made', async ({
  start,
  expect,
}) => {
  const red = tool('red', (_, { check }) => check({ name: 'unit', criteria: [{ name: 'ok', passed: false }] }));
  const runtime = await start(
    agent(
      [blind, red, tool('ship', () => 1, { approval: 'call' })],
      [call('blind', { n: 1 }), call('blind'), call('red'), call('ship')],
    ),
  );
  const { id } = await runtime.run('agent', 'Go.');
  await runtime.client.runs.except(id, { for: (await runtime.client.runs.report(id)).gaps[0].id, reason: 'I looked.' });
  expect(await runtime.pending(id)).toMatchObject([
    {
      missingEvidence: ['The check unit failed.', 'blind: Nothing observed the state that the write left.'],
      exceptions: [expect.stringMatching(/accepted op_.*I looked/)],
    },
  ]);
});
