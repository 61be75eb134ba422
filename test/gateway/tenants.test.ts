import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { httpTool } from 'ledgerun';
import { z } from 'zod';
import { startApi } from '../support/api.js';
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
