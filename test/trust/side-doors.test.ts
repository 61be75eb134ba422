// Ways around a role or a mask that lead through another feature.
import { defineAgent, sensitive } from 'ledgerun';
import { createClient } from 'ledgerun/client';
import { scriptedModel } from 'ledgerun/testing';
import { z } from 'zod';
import { fromStore } from '../../replay/sources.js';
import { call, setter, tool, undo } from '../support/evidence.js';
import { exported } from '../support/exports.js';
import { root } from '../support/processes.js';
import { agent, latch, report, test } from '../support/runtime.js';

const IBAN = 'DE02120300000000202051';
const account = z.object({ iban: sensitive(z.string()) });
const forbidden = { code: 'forbidden' };

async function person({ trail, url }, name, roles, fields = {}) {
  const token = await trail.identities.createToken({ tenant: 'default', name, kind: 'person', roles, ...fields });
  return { token, client: createClient({ url, token }), revealing: createClient({ url, token, reveal: true }) };
}

test.concurrent('a stream ends with its token', async ({ start, expect }) => {
  const runtime = await start(agent([], () => 'Hello.', { conversation: true }));
  const { id } = await runtime.run('agent', 'Hi.');
  const { token, client } = await person(runtime, 'leaver', ['reader']);
  const stream = client.runs.stream(id);
  await stream.next();
  const errors = [];
  void (async () => {
    for await (const _ of stream);
  })().catch((error) => errors.push(error));
  await runtime.trail.identities.revokeToken(token.split('.')[0]);
  const talk = () => runtime.client.runs.send(id, 'More.').then(() => errors);
  await expect.poll(talk, { interval: 500 }).toMatchObject([{ code: 'unauthenticated' }]);
});

test.concurrent("an undo's plan shows its maker no more than the run does", async ({ start, expect }) => {
  const pay = tool('pay', () => 'Paid.', { effect: 'irreversible', input: account });
  const runtime = await start(agent(pay, [call('pay', { iban: IBAN }), 'Done.']));
  const { id } = await runtime.run('agent', 'Go.');
  await expect((await runtime.clientOf('blind', ['approver'])).runs.undo(id)).rejects.toMatchObject(forbidden);
  const [maker, other] = await Promise.all(['a', 'b'].map((name) => person(runtime, name, ['approver', 'reader'])));
  const undoing = await maker.client.runs.wait((await maker.client.runs.undo(id)).id);
  const [plan] = await runtime.pending(undoing.id);
  await expect(maker.revealing.approvals.get(plan.id)).rejects.toMatchObject(forbidden);
  expect((await other.revealing.approvals.get(plan.id)).preview).toContain(IBAN);
});

test.concurrent("an undo's plan masks values that it has shortened", async ({ start, expect }) => {
  const note = tool('note', () => 'Noted.', {
    effect: 'reversible',
    undo() {},
    input: z.object({ text: sensitive(z.string()) }),
  });
  const notes = ['Zoe  Miller, Hohlweg 7', `Zoe is ill. ${'Tell nobody. '.repeat(20)}`].map((text) =>
    call('note', { text }),
  );
  const runtime = await start(agent(note, [...notes, 'Done.']));
  const undoing = await runtime.client.runs.wait(
    (await runtime.client.runs.undo((await runtime.run('agent', 'Go.')).id)).id,
  );
  const { preview } = await runtime.client.approvals.get((await runtime.pending(undoing.id))[0].id);
  expect(preview.match(/Zoe|\[masked\]/g)).toEqual(['[masked]', '[masked]']);
});

test.concurrent('a marked field of an answer is masked also after remarks', async ({ start, expect }) => {
  const answer = JSON.stringify({ iban: IBAN });
  const scripted = scriptedModel([`Let me see. ${answer}`]);
  const doGenerate = async (options) => ({ ...(await scripted.doGenerate(options)), structuredOutputText: answer });
  const output = z.object({ iban: sensitive(z.string()).transform((iban) => iban.slice(-4)) });
  const runtime = await start(agent([], [], { model: { ...scripted, doGenerate }, output }));
  const { id, status } = await runtime.run('agent', 'Go.');
  expect(status).toBe('completed');
  expect(await exported(runtime.client, id, { content: true })).not.toContain(IBAN);
});

test.concurrent('a fork masks a subject that its run has marked', async ({ start, expect }) => {
  const runtime = await start(agent([], ['Done.'], { context: account }));
  const { id } = await runtime.run('agent', 'Go.', { context: { iban: IBAN }, subjects: [IBAN] });
  const fork = await runtime.ended((await runtime.client.runs.fork(id, { at: '1' })).id);
  expect((await runtime.client.holdings(IBAN)).runs.map((run) => run.id)).toContain(fork.id);
  expect(await exported(runtime.client, fork.id, { content: true })).not.toContain(IBAN);
});

test.concurrent('an undo that is read from the store has the masks of its run', async ({ start, expect }) => {
  const set = setter(new Map(), { input: z.object({ key: z.string(), value: sensitive(z.string()) }) });
  const runtime = await start(agent(set, [call('set', { key: 'a', value: IBAN }), 'Done.']));
  const recording = await fromStore(runtime.trail, (await undo(runtime, (await runtime.run('agent', 'Go.')).id)).id);
  expect([...recording.pieces.values()].join()).toContain(IBAN);
  expect([...recording.masked().pieces.values()].join()).not.toContain(IBAN);
});

test.concurrent.for([
  ['an approval', { roles: ['finance'], quorum: 2 }, []],
  ['a grant', { roles: ['finance'] }, ['set']],
])(
  'an undo needs what its write needed under %s, whatever the rule says now',
  async ([, terms, grants], { start, expect }) => {
    const store = new Map([['limit', 1]]);
    const approval = ({ key, value }) =>
      value > store.get(key) ? { ...terms, scope: 'run' } : { deny: 'A limit can only be raised.' };
    const runtime = await start(agent(setter(store, { approval }), [call('set', { key: 'limit', value: 9 }), 'Done.']));
    const people = await Promise.all(
      ['a', 'b'].map((name) => runtime.clientOf(name, ['finance', 'launcher', 'approver'])),
    );
    const { id } = await runtime.client.runs.wait(
      (await people[0].runs.launch({ agent: 'agent', input: 'Go.', grants })).id,
    );
    for (const { id: request, digest } of await runtime.pending(id))
      for (const { approvals } of people) await approvals.approve(request, { digest });
    await runtime.ended(id);
    const undoing = await runtime.client.runs.wait((await runtime.client.runs.undo(id)).id);
    await runtime.approve((await runtime.pending(undoing.id))[0]);
    await expect.poll(() => runtime.pending(undoing.id)).toMatchObject([terms]);
    expect(store.get('limit')).toBe(9);
  },
);

test.concurrent('a marked field of an answer is not streamed before it is known', async ({ start, expect }) => {
  const [said, heard] = [latch(), latch()];
  const scripted = scriptedModel([`{"iban": "${IBAN}", "note": "some more words follow"}`]);
  const holdEnd = async (part, controller) => {
    if (part.type === 'text-end') await (said.open() ?? heard.opened);
    controller.enqueue(part);
  };
  const doStream = async (options) => ({
    stream: (await scripted.doStream(options)).stream.pipeThrough(new TransformStream({ transform: holdEnd })),
  });
  const output = account.extend({ note: z.string() });
  const runtime = await start(defineAgent({ name: 'agent', model: { ...scripted, doStream }, stream: true, output }));
  const { id } = await runtime.client.runs.launch({ agent: 'agent', input: 'Go.' });
  await said.opened;
  const textFor = async (client, onText = () => {}) => {
    let text = '';
    for await (const item of client.runs.stream(id)) {
      text += item.text ?? '';
      if (text.includes(IBAN)) onText();
    }
    return text;
  };
  // The reply ends only once a listener who may see the value has had it.
  const [masked] = await Promise.all([
    textFor(runtime.client),
    textFor((await person(runtime, 'seer', ['reader', 'revealer'])).revealing, heard.open),
  ]);
  expect(JSON.parse(masked).iban).toBe('[masked]');
});

test.concurrent("a workflow's answer in a conversation is masked", async ({ start, expect }) => {
  const talker = defineAgent({ name: 'agent', workflow: 'tellsAccounts', conversation: true, output: account });
  const runtime = await start(talker, { config: { workflows: `${root}test/support/workflows.ts` } });
  expect((await runtime.run('agent', 'Go.')).output).toEqual({ iban: '[masked]' });
});

test.concurrent('a refusal quotes nothing that its reader may not see', async ({ start, expect }) => {
  const approval = ({ usd }, { context }) =>
    usd > 9 ? { deny: `Too much for ${context.customer}.` } : { roles: ['finance'] };
  const runtime = await start(
    agent(
      tool('pay', () => 'Paid.', { approval }),
      [call('pay', { usd: 1 }), 'Done.'],
    ),
  );
  const tasks = [{ name: 'letter', artifacts: ['MARKER.pdf'], signOffs: ['lead'] }];
  const { id } = await runtime.run('agent', 'Go.', { purpose: 'billing', context: { customer: 'MARKER' }, tasks });
  const [{ id: request, digest }] = await runtime.pending(id);
  const [intern, approver] = await Promise.all(['intern', 'approver'].map((role) => runtime.clientOf(role, [role])));
  const { client: outsider } = await person(runtime, 'outsider', ['reader'], { purposes: ['marketing'] });
  const refusal = (answer) => answer.catch(({ code, message }) => ({ code, message }));
  const refusals = await Promise.all(
    [
      intern.approvals.approve(request, { digest, args: { usd: 100 } }),
      intern.runs.signOff(id, { task: 'other' }),
      approver.runs.except(id, { for: 'letter/check:other', reason: 'No need.' }),
    ].map(refusal),
  );
  expect(refusals.map(({ code }) => code)).toEqual(['forbidden', 'not_found', 'not_found']);
  expect(JSON.stringify(refusals)).not.toMatch(/MARKER|letter\./);
  expect((await refusal(outsider.approvals.get(request))).message).not.toContain(id);
});

test.concurrent.for([
  ['context', { purpose: 'billing', context: { customer: 'b' } }],
  ['purpose', { purpose: 'marketing', context: { customer: 'a' } }],
])("a keyed write under another %s does not get the first one's result", async ([, second], { start, expect }) => {
  const credit = tool('credit', () => 'Credited.', { effect: 'irreversible', key: () => 'January' });
  const runtime = await start(agent(credit, [call('credit'), report]));
  const first = { purpose: 'billing', context: { customer: 'a' } };
  const waits = [];
  for (const launch of [first, first, second])
    waits.push((await runtime.run('agent', 'Go.', { work: 'T-1', ...launch })).waitingFor);
  expect(waits).toEqual([[], [], ['approval']]);
});
