import { join } from 'node:path';
import { expect } from 'vitest';
import { ledgerun } from '../support/processes.js';
import { agent, test } from '../support/runtime.js';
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
  const { id } = await first.run('agent', 'Go.');
  const [request] = await first.pending(id);
  expect((await cli('backup', copy)).code).toBe(0);
  await first.approve(request);
  await first.ended(id);
  expect((await cli('restore', copy)).code).not.toBe(0);
  await first.stop();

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
});
