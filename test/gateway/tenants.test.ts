import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { defineAgent, httpTool } from 'ledgerun';
import { createClient } from 'ledgerun/client';
import { z } from 'zod';
import { asProcess, startApi } from '../support/api.js';
import { call } from '../support/evidence.js';
import { ledgerun } from '../support/processes.js';
import { agent, test } from '../support/runtime.js';

test('crosscheck compares the calls of all the tenants that share an account', async ({ start, folder, expect }) => {
  const api = await startApi();
  const fields = { name: 'charge', description: '', input: z.object({}), approval: 'none' };
  const charge = httpTool({ ...fields, credential: api.credential(), method: 'POST', path: '/charges' });
  const runtime = await start(agent(charge, [call('charge'), 'Done.']));
  for (const tenant of ['default', 'shop']) {
    const { runs } = await runtime.clientOf('platform', ['launcher'], tenant);
    await runs.wait((await runs.launch({ agent: 'agent', input: 'Go.' })).id);
  }
  const auditor = { tenant: 'default', name: 'auditor', kind: 'service', tenants: ['shop'], roles: ['auditor'] };
  const env = { LEDGERUN_URL: runtime.url, LEDGERUN_TOKEN: await runtime.trail.identities.createToken(auditor) };
  const log = join(folder, 'log.csv');
  writeFileSync(log, ['request id', ...api.requests.map(({ id }) => id)].join('\n'));

  expect(await ledgerun(['crosscheck', log], { env })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('--tenant'),
  });
  const both = await ledgerun(['crosscheck', log, '--tenant', 'default', '--tenant', 'shop', '--json'], { env });
  expect([both.code, JSON.parse(both.stdout).matches.length]).toEqual([0, 2]);
});

test("a process that its tenant's budget has paused may launch another, which meets that budget itself", async ({
  start,
  defer,
  expect,
}) => {
  const coder = defineAgent({ name: 'coder', external: true, credentials: [(await startApi()).credential()] });
  const runtime = await start(coder, { config: { tenants: { '*': { dailyBudget: { steps: 0 } } } } });
  const gaveUp = new AbortController();
  defer(() => gaveUp.abort());
  const paused = async (client) => {
    const { id, ask, tokens } = await asProcess({ client, url: runtime.url }, defer);
    ask('/orders', { signal: gaveUp.signal }).catch(() => {});
    expect((await runtime.waitingFor(id, 'budget')).status).toBe('waiting');
    return createClient({ url: runtime.url, token: tokens.LEDGERUN_TOKEN });
  };
  await paused(await paused(runtime.client));
});
