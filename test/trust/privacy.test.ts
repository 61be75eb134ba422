import { defineAgent, sensitive } from 'ledgerun';
import { createClient } from 'ledgerun/client';
import { scriptedModel } from 'ledgerun/testing';
import { expect } from 'vitest';
import { z } from 'zod';
import { RunCodec } from '../../trail/payloads.js';
import { bytesUnder, wholeTrail } from '../support/api.js';
import { call, setter, tool } from '../support/evidence.js';
import { archived, exported, verified } from '../support/exports.js';
import { root } from '../support/processes.js';
import { agent, onBothStores, report, test } from '../support/runtime.js';

const [IBAN, LOOKALIKE] = ['DE02120300000000202051', `ghp_${'a1B2'.repeat(9)}`];

test('views mask marked fields and what looks like a secret, and tools and models get the real values', async ({
  start,
}) => {
  const given = [];
  const pay = tool('pay', (args) => given.push(args) && `Paid ${args.iban}: ${args.note}`, {
    input: z.object({ iban: sensitive(z.string()), note: z.string() }),
    approval: 'call',
  });
  const args = { iban: IBAN, note: `Rotate ${LOOKALIKE} today` };
  const runtime = await start(agent(pay, [call('pay', args), report]));
  const { client, url, token } = runtime;
  const { id } = await runtime.run('agent', `Pay ${IBAN}.`);
  const [request] = await runtime.pending(id);
  expect(request).toMatchObject({ masked: true, args: { iban: '[masked]', note: 'Rotate [masked] today' } });
  await runtime.approve(request);
  const run = await runtime.ended(id);
  expect(given).toEqual([args]);

  const file = await exported(client, id, { content: true });
  const streamed = [];
  for await (const item of client.runs.stream(id)) streamed.push(item);
  const views = [
    run,
    request,
    file,
    streamed,
    await wholeTrail(runtime, id),
    await runtime.operations(id),
    await client.runs.report(id),
  ];
  expect(JSON.stringify(views)).not.toMatch(new RegExp(`${IBAN}|${LOOKALIKE}`));
  expect(await verified(file, (await client.checkpoint()).keys)).toMatchObject({
    ok: true,
    masked: expect.toSatisfy((count) => count > 0),
  });

  const reader = await runtime.trail.identities.createToken({
    tenant: 'default',
    name: 'reader',
    kind: 'person',
    roles: ['reader'],
  });
  await expect(createClient({ url, token: reader, reveal: true }).runs.get(id)).rejects.toMatchObject({
    code: 'forbidden',
  });
  expect((await createClient({ url, token, reveal: true, purpose: 'Complaint' }).runs.get(id)).output).toContain(
    `Paid ${IBAN}: ${args.note}`,
  );
  expect((await client.tenantEvents()).events.filter(({ type }) => type === 'content.revealed')).toMatchObject([
    { data: { run: id, purpose: 'Complaint' } },
  ]);
});

const helper = defineAgent({ name: 'helper', model: scriptedModel(['Helped.']) });
const pay = tool('pay', () => 'Paid.', { effect: 'irreversible', approval: 'call' });
const payer = agent(
  [pay, tool('look', () => 'Seen.')],
  [[call('look'), call('helper', { task: 'Help.' })], call('pay', { to: 'MARKER' }), 'Done.'],
  { agents: [helper] },
);

onBothStores('erasure', (database) => {
  test("takes a subject's ended runs, spares live, kept and other ones, and leaves the chains whole", async ({
    start,
    folder,
  }) => {
    const databaseUrl = await database();
    const runtime = await start(payer, { databaseUrl });
    const { client, trail } = runtime;
    const ids = (
      await Promise.all(['a', 'a', 'a', 'b'].map((subject) => runtime.run('agent', 'MARKER', { subjects: [subject] })))
    ).map(({ id }) => id);
    const [id, kept, live, other] = ids;
    const inputOf = async (one) => (await client.runs.report(one)).mandate.input;
    for (const one of [id, kept, other]) await runtime.approve((await runtime.pending(one))[0]);
    const child = (await runtime.events(id, 'child.started'))[0].data.childId;
    for (const one of [id, child, kept]) await archived(expect, runtime, one);
    await client.runs.keep(kept);
    const keys = await trail.database.sql
      .selectFrom('keys')
      .select('wrapped')
      .where('owner', 'in', [id, child])
      .execute();
    const onDisk = () =>
      keys.filter(({ wrapped }) => bytesUnder(folder).includes(Buffer.from(wrapped).toString('latin1'))).length;
    expect(onDisk()).toBe(databaseUrl ? 0 : 4);

    const free = ({ runs }) =>
      runs
        .filter(({ blocked }) => !blocked)
        .map((run) => run.id)
        .sort();
    await expect.poll(async () => free(await client.erase({ subject: 'a', dryRun: true }))).toEqual([id, child].sort());
    expect(await inputOf(id)).toBe('MARKER');
    const { runs } = await client.erase({ subject: 'a' });
    expect(Object.fromEntries(runs.map((run) => [run.id, run.blocked]))).toMatchObject({
      [id]: null,
      [kept]: expect.stringContaining('is kept'),
      [live]: expect.stringContaining('still going'),
    });

    expect(onDisk()).toBe(0);
    expect(await Promise.all(ids.map(inputOf))).toEqual(['[erased]', 'MARKER', 'MARKER', 'MARKER']);
    const file = await exported(client, id, { content: true });
    expect(
      JSON.stringify([
        file,
        await runtime.operations(id),
        await client.approvals.list({ run: id }),
        await client.runs.report(id),
      ]),
    ).not.toContain('MARKER');
    expect([(await client.verify()).faults, (await verified(file, (await client.checkpoint()).keys)).faults]).toEqual([
      [],
      [],
    ]);
    expect((await client.holdings('a')).runs.find((run) => run.id === id)).toMatchObject({ pieces: 0 });
    await runtime.approve((await runtime.pending(live))[0]);
    expect((await runtime.ended(live)).status).toBe('completed');
  });
});

test('a transcript expires, and what an approval rests on stays', async ({ start }) => {
  const runtime = await start(payer, { config: { retention: { transcript: '1s', evidence: '400d' } } });
  const { id, retention } = await runtime.run('agent', 'Go.');
  expect(retention.transcript).toEqual({ expiresAt: null, erasedAt: null });
  await runtime.approve((await runtime.pending(id))[0]);
  const { endedAt } = await runtime.ended(id);
  await expect
    .poll(async () => (await runtime.client.runs.get(id)).retention)
    .toMatchObject({
      transcript: { erasedAt: expect.any(String) },
      evidence: { erasedAt: null, expiresAt: new Date(Date.parse(endedAt) + 400 * 86_400_000).toISOString() },
    });
  const shown = Object.fromEntries((await runtime.tools(id)).map(({ name, result }) => [name, result.excerpt]));
  expect(shown).toMatchObject({ look: '"[erased]"', pay: '"Paid."' });
  expect((await runtime.client.approvals.list({ run: id })).approvals).toMatchObject([{ args: { to: 'MARKER' } }]);
  expect((await runtime.client.verify()).faults).toEqual([]);
});

test("Temporal's UI gets a workflow's payloads through the codec endpoint, until they are erased", async ({
  start,
}) => {
  const config = { workflows: `${root}test/support/workflows.ts`, codecOrigins: ['https://temporal.example.com'] };
  const model = scriptedModel(({ input }) => JSON.stringify({ echo: input }));
  const runtime = await start(
    defineAgent({ name: 'agent', workflow: 'values', model, tools: [tool('read', () => 'x')] }),
    { config },
  );
  const { id } = await runtime.run('agent', 'MARKER', { context: 'throw' });
  await archived(expect, runtime, id);
  const { events } = await runtime.temporal.client.workflow.getHandle(id).fetchHistory();
  const raw = events.flatMap((event) => event.workflowExecutionFailedEventAttributes?.failure.encodedAttributes ?? []);
  const base64 = (bytes) => Buffer.from(bytes).toString('base64');
  const payloads = raw.map(({ metadata, data }) => ({
    data: base64(data),
    metadata: Object.fromEntries(Object.entries(metadata).map(([name, value]) => [name, base64(value)])),
  }));
  const decode = async (token) => {
    const headers = {
      authorization: `Bearer ${token}`,
      'content-type': 'application/json',
      origin: config.codecOrigins[0],
    };
    const response = await fetch(`${runtime.url}/v1/codec/decode`, {
      method: 'POST',
      headers,
      body: JSON.stringify({ payloads }),
    });
    expect(response.headers.get('access-control-allow-origin')).toBe(headers.origin);
    return response.ok ? atob((await response.json()).payloads[0].data) : response.status;
  };
  const stranger = await runtime.trail.identities.createToken({
    tenant: 'other',
    name: 'stranger',
    kind: 'person',
    roles: ['admin'],
  });
  expect([await decode(runtime.token), await decode(stranger)]).toEqual([
    expect.stringContaining('The run failed'),
    404,
  ]);

  await expect.poll(async () => (await runtime.client.erase({ run: id })).runs[0].blocked).toBeNull();
  expect(await decode(runtime.token)).toBe('"[erased]"');
  await expect(new RunCodec(runtime.trail).decode(raw)).rejects.toThrow(/erased|key/);
});

test("erasing a sub-agent's run lifts no mask in its parent's, and takes nothing from under an undo", async ({
  start,
}) => {
  const look = tool('look', () => ({ iban: IBAN }), { output: z.object({ iban: sensitive(z.string()) }) });
  const child = agent(look, [call('look'), report], { name: 'child' });
  const runtime = await start(
    agent(setter(new Map()), [call('set', { key: 'a', value: 1 }), call('child', { task: 'Look.' }), report], {
      agents: [child],
    }),
  );
  const { client } = runtime;
  const { id } = await runtime.run('agent', 'Go.');
  const childId = (await runtime.events(id, 'child.started'))[0].data.childId;
  const blocked = async (run) => (await client.erase({ run })).runs[0].blocked;
  const undo = await client.runs.wait((await client.runs.undo(id, {})).id);
  expect(await Promise.all([id, childId].map(blocked))).toEqual(
    Array(2).fill(expect.stringContaining('still undoing')),
  );
  await client.runs.revoke(undo.id);
  await client.runs.keep(id);
  expect(await blocked(undo.id)).toContain(`${id} is kept`);
  await client.runs.keep(id, false);

  await expect.poll(() => blocked(childId)).toBeNull();
  expect(
    JSON.stringify([
      await client.runs.get(id),
      await client.runs.report(id),
      await runtime.operations(id),
      await exported(client, id, { content: true }),
    ]),
  ).not.toContain(IBAN);
  expect((await createClient({ ...runtime, reveal: true }).runs.get(id)).output).toContain(IBAN);
});
