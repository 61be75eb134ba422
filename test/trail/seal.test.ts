import { chmodSync, copyFileSync, existsSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { sql } from 'kysely';
import { expect } from 'vitest';
import { sha256 } from '../../trail/keys/crypto.js';
import { Trail } from '../../trail/trail.js';
import { verifyStore } from '../../trail/verify.js';
import { startApi } from '../support/api.js';
import { ledgerun } from '../support/processes.js';
import { agent, onBothStores, test } from '../support/runtime.js';
import { openTrail, startRun } from '../support/trail.js';

const say = (trail, id, messageId) =>
  trail.journal.write(id, (run) => run.append('message.received', { messageId }, { text: run.store('Hi.') }));

onBothStores('the sealer', (database) => {
  test('makes one log when several work at once', async ({ defer, folder }) => {
    const url = await database();
    const first = await openTrail({ defer, folder }, url);
    // Two connections to one SQLite file cannot wait for each other within a process.
    const trails = url
      ? [first, await openTrail({ defer, folder }, url), await openTrail({ defer, folder }, url)]
      : [first, first];
    const earlier = [];
    await Promise.all(
      trails.map(async (trail) => {
        for (let round = 0; round < 8; round++) {
          await say(trail, await startRun(trail), 'm');
          expect(await trail.log.seal()).toEqual([]);
          earlier.push(await trail.log.checkpoint());
        }
      }),
    );
    expect(await verifyStore(first, { earlier })).toMatchObject({ ok: true, runs: trails.length * 8, unsealed: 0 });
  });

  test('signs no edit, and still seals other runs', async ({ defer, folder }) => {
    const trail = await openTrail({ defer, folder }, await database());
    const [id] = [await startRun(trail), await startRun(trail)];
    const body = (await trail.queries.events(id, 0, 1))[0].body.replace('usr_1', 'usr_2');
    await sql`update events set body = ${body}, hash = ${sha256(body)} where run_id = ${id}`.execute(
      trail.database.sql,
    );
    expect(await trail.log.seal()).toMatchObject([{ runId: id }]);
    expect((await trail.log.checkpoint()).size).toBe(1);
  });

  test("exposes a chain that the key's holder made anew", async ({ defer, folder }) => {
    const url = await database();
    const trail = await openTrail({ defer, folder }, url);
    const id = await startRun(trail);
    await say(trail, id, 'true');
    await trail.log.seal();
    const earlier = [await trail.log.checkpoint()];
    const remove = (...statements) => Promise.all(statements.map((text) => sql.raw(text).execute(trail.database.sql)));

    await remove('delete from events where seq = 2');
    const forger = await openTrail({ defer, folder }, url);
    await say(forger, id, 'false');
    expect((await verifyStore(forger)).faults).toMatchObject([{ runId: id, seq: 2 }]);

    await remove('delete from leaves', 'delete from nodes', "delete from meta where name = 'checkpoint'");
    await forger.log.seal();
    expect((await verifyStore(forger)).ok).toBe(true);
    expect((await verifyStore(forger, { earlier })).faults).toMatchObject([
      { problem: expect.stringContaining('rewritten') },
    ]);
  });
});

test('copied checkpoints expose an old database', async ({ start, folder }) => {
  const [copies, old] = [join(folder, 'copies'), join(folder, 'old')];
  const witness = await startApi();
  const runtime = await start(agent([], ['Hello.']), { config: { checkpoints: { to: [copies, witness.origin] } } });
  const cli = (...args) => ledgerun([...args, '--data', folder]);
  await runtime.run('agent', 'One.');
  expect((await cli('backup', old)).code).toBe(0);
  await runtime.run('agent', 'Two.');
  await runtime.stop();
  expect(witness.requests.at(-1).body).toMatch(/^ledgerun\/\S+\n\d+\n\S+\n\n— /);
  expect(readdirSync(copies)).toHaveLength(witness.requests.length);
  expect((await cli('verify', '--checkpoint', copies)).code).toBe(0);

  copyFileSync(join(old, 'ledgerun.db'), join(folder, 'ledgerun.db'));
  expect((await cli('verify')).code).toBe(0);
  expect(await cli('verify', '--checkpoint', copies)).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('rolled back'),
  });
});

test('a key file that is open to others, wrong or missing stops the start, and is not made anew', async ({
  defer,
  folder,
}) => {
  const { location } = await openTrail({ defer, folder });
  const other = { database: join(folder, 'other.db'), keyFile: join(folder, 'other.json') };
  await (await Trail.open(other)).close();
  await expect(Trail.open({ ...other, keyFile: location.keyFile })).rejects.toThrow(/Restore the right file/);
  chmodSync(other.keyFile, 0o644);
  await expect(Trail.open(other)).rejects.toThrow(/chmod 600/);
  rmSync(other.keyFile);
  await expect(Trail.open(other)).rejects.toThrow(/Restore the right file/);
  expect(existsSync(other.keyFile)).toBe(false);
});
