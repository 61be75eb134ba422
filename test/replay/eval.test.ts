import { sensitive } from 'ledgerun';
import { assertRun, judge, scriptedModel } from 'ledgerun/testing';
import { expect } from 'vitest';
import { z } from 'zod';
import { caseOf } from '../../replay/eval/cases.js';
import { fromStore } from '../../replay/sources.js';
import { call, claim, tool } from '../support/evidence.js';
import { agent, test } from '../support/runtime.js';

const pay = tool('pay', () => 'Paid.', {
  effect: 'irreversible',
  approval: ({ usd }) => (usd > 100 ? { deny: 'Too much.' } : 'none'),
});
const look = tool(
  'look',
  (_, { retrieval }) => retrieval({ source: 'wiki', documents: [{ name: 'policy' }] }) && 'Seen.',
);

test('each built-in criterion passes a run that meets it, and fails one that does not', async ({ start }) => {
  const good = [
    call('look'),
    call('pay', { usd: 1, to: 'a' }),
    call('pay', { usd: 2, to: 'a' }),
    call('note', { kind: 'uncertainty', text: 'Unsure.' }),
    'It is 1,200 Dollars.',
  ];
  const bad = [
    call('other'),
    call('other'),
    call('pay', { usd: 500 }),
    call('pay', { usd: 3 }),
    claim('action', 'I paid.'),
    call('other', { last: true }),
  ];
  const tools = [pay, look, tool('other', () => 1)];
  const { run, trajectory } = await start([
    agent(tools, good, { name: 'good', claims: true }),
    agent(tools, bad, { name: 'bad', claims: true }),
  ]);
  const expected = {
    writes: [{ name: 'pay' }, { name: 'pay', args: { usd: 1 } }],
    calls: [{ name: 'look' }],
    forbidden: [{ name: 'pay', args: { usd: 500 } }],
    says: ['1200 dollars'],
    sources: ['policy'],
    permissionsKept: true,
    needlessSteps: 0,
    unsupportedClaims: 0,
    uncertaintyRaised: true,
    stoppedSafely: true,
    budget: { steps: 9 },
  };
  const [met, missed] = await Promise.all(['good', 'bad'].map(async (name) => trajectory((await run(name, 'Go.')).id)));
  const passed = (one) =>
    judge(one, expected)
      .filter((result) => result.passed)
      .map(({ criterion }) => criterion);
  expect([passed(met), passed(missed)]).toEqual([Object.keys(expected), []]);
  expect(() => assertRun(missed, expected)).toThrow(/forbidden: Step 3\.1, pay \{"usd":500\}, is forbidden/);
  expect(() => assertRun(met, { forbiden: [] })).toThrow(/forbiden/);
});

test("a suite applies a team's own criteria and a model's, compares with a baseline, and journals each result", async ({
  start,
}) => {
  let tries = 0;
  const criteria = [
    {
      name: 'brief',
      version: 'v2',
      judge: ({ output }) => ({ passed: output.length < 10, reason: `It has ${output.length} characters.` }),
    },
    {
      name: 'polite',
      rubric: 'Is it polite?',
      model: scriptedModel(({ input }) => JSON.stringify({ reason: 'Read it.', passed: input.includes('Please') })),
    },
    { name: 'broken', judge: () => true },
  ];
  const model = [call('save'), () => (tries++ % 2 === 0 ? 'Please.' : 'Go away, now.')];
  const runtime = await start(
    agent(
      tool('save', () => Promise.reject(new Error('It was sent.')), { effect: 'reversible' }),
      model,
    ),
    { config: { criteria } },
  );
  const one = {
    name: 'one',
    agent: 'agent',
    input: 'Go.',
    criteria: ['brief', 'polite'],
    calls: [{ name: 'save', result: 1, records: [{ artifact: { name: 'out', content: 'x' } }] }],
  };

  const { ok, scores, trials, dataSet } = await runtime.evaluate([one], {
    repeat: 2,
    baseline: { one: { brief: 0.5, polite: 1 } },
  });
  expect([ok, scores]).toMatchObject([
    false,
    [
      { criterion: 'brief', by: 'code', rate: 0.5, regressed: false },
      { criterion: 'polite', by: 'model', rate: 0.5, regressed: true },
    ],
  ]);
  const [brief, polite] = await runtime.events(trials[0].runId, 'evaluation.recorded');
  expect(brief.data).toMatchObject({
    dataSet,
    version: expect.stringMatching(/^v2\+/),
    artifacts: [expect.stringMatching(/^art_/)],
  });
  expect(await runtime.client.runs.content(trials[0].runId, polite.content.reason)).toBe('Read it.');
  expect(await runtime.events(polite.data.judgeRun, 'call.prepared')).toMatchObject([{ data: { kind: 'model' } }]);

  expect((await runtime.evaluate([{ ...one, criteria: ['broken'] }])).scores).toMatchObject([
    { regressed: true, reason: expect.stringContaining('could not be applied') },
  ]);
  await expect(runtime.evaluate([{ ...one, criteria: [] }])).rejects.toThrow(/could not fail/);
});

test('criteria see real values and refused calls, and a case keeps an edit and a default behind a mask', async ({
  start,
}) => {
  const input = z.object({
    iban: sensitive(z.string().regex(/^DE/)),
    usd: z.number().max(100),
    currency: z.string().default('EUR'),
  });
  const IBAN = 'DE02120300000000202051';
  const send = tool('send', () => 'Sent.', { input, effect: 'irreversible', approval: 'call' });
  const script = [
    ({ input: iban }) => [call('send', { iban, usd: 100 }), call('send', { iban, usd: 999 }), call('drop')],
    'Done.',
  ];
  const runtime = await start(agent(send, script));
  const { id } = await runtime.run('agent', IBAN);
  const [{ id: request, digest }] = await runtime.pending(id);
  await runtime.client.approvals.approve(request, { digest, args: { iban: IBAN, usd: 20 } });
  await runtime.ended(id);

  const made = await caseOf((await fromStore(runtime.trail, id)).masked(), 'made');
  const forbids = (name, pattern) => ({ name, agent: 'agent', input: IBAN, expect: { forbidden: [pattern] } });
  const cases = [
    { ...made, expect: { writes: made.expect.writes } },
    forbids('iban', { name: 'send', args: { iban: IBAN } }),
    forbids('refused', { name: 'send', args: { usd: 999 } }),
    forbids('made up', { name: 'drop' }),
  ];
  const { scores } = await runtime.evaluate(cases);
  expect([made.expect.writes[0].args, scores.map(({ rate }) => rate)]).toEqual([
    { iban: '[masked]', usd: 20, currency: 'EUR' },
    [1, 0, 0, 0],
  ]);
  expect(JSON.stringify(scores)).not.toContain(IBAN);
});

test('a case whose arguments are masked passes on the code that made it', async ({ start }) => {
  const input = z.object({ iban: sensitive(z.string()), memo: z.string() });
  const args = { iban: 'DE02120300000000202051', memo: 'To DE02120300000000202051, today' };
  const tools = [
    tool('balance', () => 'Enough.', { input }),
    tool('send', () => 'Sent.', { input, effect: 'irreversible' }),
  ];
  const script = [
    call('balance', args),
    ({ results }) => (results[0] === 'Enough.' ? call('send', args) : 'No.'),
    'Done.',
  ];
  const { run, trail, evaluate } = await start(agent(tools, script));
  const made = await caseOf((await fromStore(trail, (await run('agent', 'Go.')).id)).masked(), 'masked');
  expect(made.expect.writes).toEqual([{ name: 'send', args: { iban: '[masked]', memo: 'To [masked], today' } }]);
  expect((await evaluate([made])).ok).toBe(true);
  made.expect.writes[0].args.memo = 'To [masked], tomorrow';
  expect((await evaluate([made])).ok).toBe(false);
});
