import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { defineAgent } from 'ledgerun';
import { scriptedModel } from 'ledgerun/testing';
import { expect } from 'vitest';
import { signerOf } from '../../trail/seal/notes.js';
import { Trail } from '../../trail/trail.js';
import { call, tool } from '../support/evidence.js';
import { archived, exported, verified } from '../support/exports.js';
import { ledgerun } from '../support/processes.js';
import { agent, onBothStores, test } from '../support/runtime.js';
import { startRun } from '../support/trail.js';

const helper = defineAgent({ name: 'helper', model: scriptedModel(['Helped.']) });
const pay = tool('pay', () => 'Paid.', { effect: 'irreversible', approval: 'call' });
const parent = agent(pay, [call('helper', { task: 'Help.' }), call('pay', { to: 'Zürich' }), 'Done.'], {
  agents: [helper],
});

onBothStores('an export', (database) => {
  test('verifies, and fails whichever part of it is changed', async ({ start }) => {
    const runtime = await start(parent, { databaseUrl: await database() });
    const { client } = runtime;
    const { id } = await runtime.run('agent', 'Go.');
    const { keys, checkpoint } = await client.checkpoint();
    expect(await verified(await exported(client, id), keys)).toMatchObject({ ok: true, finished: false, runs: 2 });
    await runtime.approve((await runtime.pending(id))[0]);
    for (const run of [id, (await runtime.events(id, 'child.started'))[0].data.childId])
      await archived(expect, runtime, run);

    expect(await exported(client, id)).not.toContain('Zürich');
    const file = await exported(client, id, { content: true, since: [Number(checkpoint.split('\n')[1])] });
    const result = await verified(file, keys);
    expect(result).toMatchObject({ ok: true, finished: true, runs: 2, histories: 2, masked: 0 });
    expect(Math.min(result.positions, result.content)).toBeGreaterThan(5);
    expect(await verified(file, [])).toMatchObject({ ok: false, intact: true });
    expect((await verified(file, [signerOf(checkpoint.split('\n')[0], Buffer.alloc(32)).text])).intact).toBe(false);

    const lines = file.split(/(?<=\n)/).map((line) => Buffer.from(line));
    const [line, place] = [fc.nat(lines.length - 1), fc.nat(2 ** 20)];
    const within = (index, at, replace) => {
      const [bytes, offset] = [lines[index], at % lines[index].length];
      return lines.with(
        index,
        Buffer.concat([bytes.subarray(0, offset), Buffer.from(replace(bytes[offset])), bytes.subarray(offset + 1)]),
      );
    };
    const changes = fc.oneof(
      fc.tuple(line, place, fc.nat(7)).map(([index, at, bit]) => within(index, at, (byte) => [byte ^ (1 << bit)])),
      fc.tuple(line, place).map(([index, at]) => within(index, at, () => [])),
      fc.tuple(line, place, fc.nat(255)).map(([index, at, extra]) => within(index, at, (byte) => [extra, byte])),
      line.map((index) => lines.toSpliced(index, 1)),
      line.map((index) => lines.slice(0, index)),
      fc.tuple(line, line).map(([from, to]) => lines.toSpliced(to, 0, lines[from])),
      fc
        .tuple(line, line)
        .filter(([a, b]) => a !== b)
        .map(([a, b]) => lines.with(a, lines[b]).with(b, lines[a])),
    );
    const fails = async (changed) =>
      expect(await verified(Buffer.concat(changed), keys)).toMatchObject({ ok: false, faults: [{}] });
    await fc.assert(
      fc.property(changes, async (changed) => void (await fails(changed))),
      { seed: 9162, numRuns: 600 },
    );

    const edited = file.replace('"type":"approval.approved"', '"type":"approval.denied"');
    const [{ seq }] = await runtime.events(id, 'approval.approved');
    expect((await verified(edited, keys)).faults).toMatchObject([{ runId: id, seq }]);
  });
});

test('keys rotate under a parked call, and an export from before verifies with the key of then', async ({
  start,
  folder,
}) => {
  const runtime = await start(parent);
  const cli = (...args) => ledgerun([...args, '--data', folder]);
  const { id } = await runtime.run('agent', 'Go.');
  const [before, after, key, checkpoint] = ['before', 'after', 'key', 'old.checkpoint'].map((name) =>
    join(folder, name),
  );
  const env = { LEDGERUN_URL: runtime.url, LEDGERUN_TOKEN: runtime.token };
  const { keys, checkpoint: note } = await runtime.client.checkpoint();
  writeFileSync(key, keys[0]);
  writeFileSync(checkpoint, note);
  writeFileSync(before, await exported(runtime.client, id));

  expect((await cli('keys', 'rotate', '--signing')).code).toBe(0);
  await runtime.approve((await runtime.pending(id))[0]);
  expect(await runtime.ended(id)).toMatchObject({ status: 'completed', output: 'Done.' });
  await expect.poll(async () => (await runtime.client.checkpoint()).keys).toHaveLength(2);
  expect((await ledgerun(['export', id, '--out', after, '--content', '--checkpoint', checkpoint], { env })).code).toBe(
    0,
  );
  expect((await runtime.client.verify({ checkpoints: [note] })).ok).toBe(true);
  expect((await verified(readFileSync(after), (await runtime.client.checkpoint()).keys.slice(1))).ok).toBe(true);
  await runtime.stop();

  const offline = (...args) => ledgerun(['verify', ...args], { cwd: '/' });
  const [old, later, keyless] = await Promise.all([
    offline(before, '--key', key),
    offline(after, '--key', key, '--checkpoint', checkpoint),
    offline(after),
  ]);
  expect([old.code, later.code, keyless.code]).toEqual([0, 0, 1]);
  expect(keyless.stdout).not.toMatch(/^Verified/);
});

test('a process whose key file is from before a rotation says so, and calls no run damaged', async ({
  start,
  folder,
  defer,
}) => {
  const runtime = await start(agent([], ['Hello.']));
  const { id } = await runtime.run('agent', 'Go.');
  const [own, newer] = ['keys.json', 'newer.json'].map((name) => join(folder, name));
  copyFileSync(own, newer);
  expect((await ledgerun(['keys', 'rotate', '--data', folder], { env: { LEDGERUN_KEY_FILE: newer } })).code).toBe(0);
  const elsewhere = await Trail.open({ database: join(folder, 'ledgerun.db'), keyFile: newer });
  defer(() => elsewhere.close());
  const later = await startRun(elsewhere);
  const readiness = async () => (await fetch(`${runtime.url}/readyz`)).text();
  expect(await readiness()).toMatch(/key file is out of date/);
  await expect(runtime.trail.log.seal()).rejects.toThrow(/Copy the newest one here/);
  await expect(runtime.client.runs.get(later)).rejects.toThrow(/If the keys were rotated/);

  copyFileSync(newer, own);
  await expect.poll(readiness).toBe('ok');
  await runtime.trail.log.seal();
  expect(await runtime.client.verify({ run: id })).toMatchObject({ ok: true });
  expect(await runtime.client.status()).toMatchObject({ damagedRuns: 0 });
});
