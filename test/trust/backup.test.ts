import { cpSync, readdirSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { expect } from 'vitest';
import { startApi } from '../support/api.js';
import { call, setter } from '../support/evidence.js';
import { archived } from '../support/exports.js';
import { ledgerun } from '../support/processes.js';
import { project } from '../support/project.js';
import { agent, latch, temporalAddress, test } from '../support/runtime.js';
import { startVendor, vendorTool } from '../support/vendor.js';

test('a backup of running stores comes back with its open runs paused', async ({ start, folder }) => {
  const vendor = await startVendor();
  const [data, copy] = [join(folder, 'data'), join(folder, 'copy')];
  const begin = () =>
    start(agent(vendorTool(vendor, { approval: 'call', idempotent: true })), {
      folder: data,
      temporalAddress: undefined,
    });
  const cli = (...args) => ledgerun([...args, '--data', data]);
  const first = await begin();
  const { id } = await first.run('agent', 'Go.', { subjects: ['ada'] });
  const [request] = await first.pending(id);
  expect((await cli('backup', copy)).code).toBe(0);
  await first.approve(request);
  const later = await first.run('agent', 'Go.', { subjects: ['ada'] });
  await first.client.runs.revoke(later.id);
  for (const run of [id, later.id]) await archived(expect, first, run);
  expect((await cli('restore', copy)).code).not.toBe(0);
  await first.stop();

  const damaged = join(folder, 'damaged');
  for (const [file, bytes] of [
    ['ledgerun.db', 50_000],
    ['temporal/temporal.db', 50_000],
    ['temporal/temporal.db', 0],
  ]) {
    cpSync(copy, damaged, { recursive: true });
    truncateSync(join(damaged, file), bytes);
    expect(await cli('restore', damaged)).toMatchObject({
      stderr: expect.stringContaining(`${file} cannot be restored`),
    });
  }
  expect(readdirSync(data).join()).not.toContain('replaced-');

  expect(await cli('restore', copy)).toMatchObject({ code: 0, stdout: expect.stringContaining(id) });
  const second = await begin();
  await second.approve(request);
  expect((await second.client.runs.wait(id)).pause).not.toBeNull();
  await expect
    .poll(
      async () =>
        (await second.temporal.client.workflow.getHandle(id).fetchHistory()).events.at(-1)
          .workflowTaskCompletedEventAttributes,
    )
    .toBeTruthy();
  expect(vendor.requests).toHaveLength(1);
  await second.client.runs.resume(id, { reason: 'The vendor has it under the same key.' });
  expect((await second.ended(id)).status).toBe('completed');
  expect([vendor.effects.length, (await second.client.verify()).faults]).toEqual([1, []]);

  // The subject's later run is only in the store that was moved aside.
  const replaced = join(
    data,
    readdirSync(data).find((name) => name.startsWith('replaced-')),
  );
  const left = () =>
    new Sqlite(join(replaced, 'ledgerun.db')).prepare('select distinct run_id from content').pluck().all();
  const erase = async (...args) =>
    JSON.parse((await cli('erase', '--subject', 'ada', '--json', ...args)).stdout).copies;
  await second.client.runs.keep(id, true);
  expect(await erase('--dry-run')).toEqual([{ folder: replaced, runs: [later.id], left: null }]);
  expect(left()).toEqual(expect.arrayContaining([id, later.id]));
  expect((await cli('subject', 'ada')).stdout).toContain(`the content of 2 runs in ${replaced}`);
  expect((await ledgerun(['verify', '--data', replaced])).code).toBe(0);
  expect((await cli('erase', later.id)).code).toBe(0);
  await erase();
  expect(left()).toEqual([id]);
  await second.client.runs.keep(id, false);
  await erase();
  expect(left()).toEqual([]);
});

test('restore refuses a store that a server has open, even a frozen one', async ({ folder, defer }) => {
  const { begin, cli } = await project({ folder, defer }, { TEMPORAL_ADDRESS: temporalAddress });
  const server = await begin('serve', '--port', '0');
  await cli('backup', 'copy');
  server.child.kill('SIGSTOP');
  const refused = await cli('restore', 'copy');
  await server.kill();
  expect(refused).toMatchObject({ stderr: expect.stringContaining('Stop every worker and server') });
  expect((await cli('restore', 'copy')).code).toBe(0);
});

test('a store that is restored while Temporal keeps its state shows what it has lost', async ({ start, folder }) => {
  const [vendor, receiver] = await Promise.all([startVendor(), startApi()]);
  const [data, copy, checkpoints] = ['data', 'copy', 'checkpoints'].map((name) => join(folder, name));
  const config = {
    webhooks: [{ name: 'chat', url: receiver.origin, secret: `whsec_${'a'.repeat(32)}` }],
    checkpoints: { to: [checkpoints] },
  };
  const begin = (config) => start(agent(vendorTool(vendor, { approval: 'call' })), { folder: data, config });
  const cli = (...args) => ledgerun([...args, '--data', data], { env: { TEMPORAL_ADDRESS: temporalAddress } });
  const deliveries = (...words) => receiver.requests.filter(({ body }) => words.every((word) => body.includes(word)));
  const first = await begin(config);
  const { id } = await first.run('agent', 'Go.');
  await cli('backup', copy);
  await first.client.runs.revoke(id);
  await first.temporal.client.workflow.getHandle(id).result();
  const later = await first.run('agent', 'Go.');
  await expect.poll(() => deliveries(id, 'run.ended')).toHaveLength(1);
  const ended = deliveries(id, 'run.ended')[0].headers['webhook-id'];
  await first.stop();

  await cli('restore', copy);
  const second = await begin({ webhooks: config.webhooks });
  await expect.poll(async () => (await second.client.runs.get(id)).pause).toMatch(/lacks events/);
  await expect
    .poll(async () => (await cli('doctor')).stdout)
    .toMatch(new RegExp(`1 run cannot go on. The store lacks it.*${later.id}`));
  const paused = () => deliveries(id, 'breaker');
  await expect.poll(paused).toHaveLength(2);
  expect(paused().map(({ headers }) => headers['webhook-id'])).not.toContain(ended);

  // Once the log is as long again, only its contents tell it from the one of the checkpoint.
  const exporting = async () => {
    await second.run('agent', 'Go.');
    return cli('export', id, '--out', join(folder, 'run.jsonl'), '--checkpoint', checkpoints);
  };
  await expect
    .poll(exporting)
    .toMatchObject({ code: 1, stdout: expect.stringContaining('does not extend your checkpoint') });
  expect(vendor.requests).toEqual([]);
});

test('a write that was out at a backup is in doubt after its restore, and holds nobody up', async ({
  start,
  folder,
}) => {
  const [data, copy, done] = [join(folder, 'data'), join(folder, 'copy'), latch()];
  const writer = agent(setter(new Map(), { run: () => done.opened }), [call('set', { key: 'file' }), 'Done.']);
  const first = await start(writer, { folder: data });
  const { id } = await first.client.runs.launch({ agent: 'agent', input: 'Go.' });
  await expect.poll(() => first.tools(id)).toMatchObject([{ status: 'calling' }]);
  expect((await ledgerun(['backup', copy, '--data', data])).code).toBe(0);
  done.open();
  await archived(expect, first, id);
  await first.stop();

  expect((await ledgerun(['restore', copy, '--data', data])).code).toBe(0);
  const second = await start(writer, { folder: data });
  await second.client.runs.revoke(id);
  expect((await second.run('agent', 'Go.')).status).toBe('completed');
  expect(await second.tools(id)).toMatchObject([{ status: 'unknown' }]);
});
