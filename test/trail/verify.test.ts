import { sql } from 'kysely';
import { canonical, sha256 } from '../../trail/keys/crypto.js';
import { verifyStore } from '../../trail/verify.js';
import { agent, onBothStores, test } from '../support/runtime.js';
import { openTrail, startRun } from '../support/trail.js';
import { startVendor, vendorTool } from '../support/vendor.js';

const edited = (row) => row.body.replace('"m2"', '"mX"');
const digestOf = (row) => JSON.parse(row.body).content.text.digest;

const tampering = [
  [
    'an edit',
    (id, row) => [sql`update events set body = ${edited(row)} where run_id = ${id} and seq = 3`],
    3,
    /was changed/,
  ],
  [
    'an edit with a new hash',
    (id, row) => [
      sql`update events set body = ${edited(row)}, hash = ${sha256(edited(row))} where run_id = ${id} and seq = 3`,
    ],
    3,
    /MAC/,
  ],
  ['a deletion', (id) => [sql`delete from events where run_id = ${id} and seq = 3`], 3, /is missing/],
  [
    'a reordering',
    (id) => [
      sql`update events set seq = 9 where run_id = ${id} and seq = 3`,
      sql`update events set seq = 3 where run_id = ${id} and seq = 4`,
    ],
    3,
    /moved/,
  ],
  ['a cut tail', (id) => [sql`delete from events where run_id = ${id} and seq > 3`], 4, /cut short/],
  [
    'a removed run',
    (id) => [
      sql`delete from events where run_id = ${id}`,
      sql`delete from runs where id = ${id}`,
      sql`delete from keys where owner = ${id}`,
      sql`delete from content where run_id = ${id}`,
    ],
    1,
    /is missing/,
  ],
  [
    'lost content',
    (_, row) => [sql`delete from content where digest = ${digestOf(row)}`],
    3,
    /lost its content "text"/,
  ],
  [
    'swapped content',
    (id, row) => [
      sql`update content set sealed = (select sealed from content where run_id = ${id} and digest <> ${digestOf(row)} limit 1) where digest = ${digestOf(row)}`,
    ],
    3,
    /content "text" that was changed/,
  ],
  [
    'an insertion',
    (id, row) => {
      const body = canonical({ ...JSON.parse(row.body), seq: 4, prev: row.hash });
      return [
        ...[5, 4].map((seq) => sql`update events set seq = ${seq + 1} where run_id = ${id} and seq = ${seq}`),
        sql`insert into events (run_id, seq, body, hash, mac) values (${id}, 4, ${body}, ${sha256(body)}, ${row.mac})`,
      ];
    },
    4,
    /MAC/,
  ],
  [
    'a cut tail with its projection put right',
    (id) => [sql`delete from events where run_id = ${id} and seq > 3`, sql`update runs set seq = 3 where id = ${id}`],
    4,
    /cut short/,
  ],
  ['a changed projection', (id) => [sql`update runs set status = 'completed' where id = ${id}`], 5, /runs/],
  ['a lost key', (id) => [sql`delete from keys where owner = ${id}`], 1, /lost its evidence key/],
];

onBothStores('verify', (database) => {
  test('names the first bad event of each damaged run, and no other run', async ({ defer, folder, expect }) => {
    const trail = await openTrail({ defer, folder }, await database());
    const ids = [];
    for (let count = 0; count <= tampering.length; count++) {
      const id = await startRun(trail);
      await trail.journal.write(id, (run) => {
        for (const messageId of ['m1', 'm2', 'm3', 'm4'])
          run.append('message.received', { messageId }, { text: run.store(messageId) });
      });
      ids.push(id);
    }
    expect(await verifyStore(trail)).toMatchObject({ ok: true, runs: 13, events: 65, content: 78, unsealed: 65 });
    await trail.log.seal();
    expect(await verifyStore(trail)).toMatchObject({ ok: true, unsealed: 0, checkpoint: { size: 13 } });

    for (const [index, [name, statements, seq, problem]] of tampering.entries()) {
      const runId = ids[index];
      const [row] = await trail.queries.events(runId, 2, 1);
      for (const statement of statements(runId, row)) await statement.execute(trail.database.sql);
      const { ok, faults } = await verifyStore(trail);
      expect([ok, faults.length], name).toEqual([false, index + 1]);
      expect(faults, name).toContainEqual({ runId, seq, problem: expect.stringMatching(problem) });
    }
  });
});

test('an approval that is written into the database admits no call', async ({ start, expect }) => {
  const vendor = await startVendor();
  const runtime = await start(agent(vendorTool(vendor, { approval: 'call' })));
  const { id } = await runtime.run('agent', 'Go.');
  const { hash: prev, ...request } = (await runtime.events(id)).at(-1);
  const { approvalId, digest, scope } = request.data;
  const seq = request.seq + 1;
  const body = canonical({
    ...request,
    seq,
    prev,
    type: 'approval.approved',
    data: { approvalId, digest, scope },
    content: {},
  });
  const [{ mac }] = await runtime.trail.queries.events(id, request.seq - 1, 1);
  const { sql: store } = runtime.trail.database;
  await store
    .insertInto('events')
    .values({ run_id: id, seq, body, hash: sha256(body), mac })
    .execute();
  await store.updateTable('approvals').set({ status: 'approved' }).execute();

  const handle = runtime.temporal.client.workflow.getHandle(id);
  await handle.signal('approve', { on: approvalId, at: { seq, hash: sha256(body) } });
  const failures = async () =>
    (await handle.describe()).raw.pendingActivities.filter(
      ({ activityType }) => activityType.name === 'ledgerun.callTool',
    );
  await expect.poll(failures).toMatchObject([{ lastFailure: { message: expect.stringMatching(/MAC is wrong/) } }]);
  expect(vendor.requests).toEqual([]);
  await handle.terminate();
});

test('verifying lets the process do its other work meanwhile', async ({ start, expect }) => {
  const { trail, run } = await start(agent([], ['Done.']));
  await run('agent', 'Go.');
  const order = [];
  setImmediate(() => order.push('other work'));
  await verifyStore(trail).then(() => order.push('verified'));
  expect(order).toEqual(['other work', 'verified']);
});
