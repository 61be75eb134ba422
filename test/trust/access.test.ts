import { createClient } from 'ledgerun/client';
import { expect } from 'vitest';
import { builtInRoles } from '../../core/decisions/roles.js';
import { routes } from '../../server/routes.js';
import { bytesUnder } from '../support/api.js';
import { call, tool } from '../support/evidence.js';
import { agent, onBothStores, test } from '../support/runtime.js';

const payer = (approval = 'call') =>
  agent(
    tool('pay', () => 'Paid.', { approval }),
    [call('pay', { to: 'MARKER' }), 'Done.'],
  );
const forbidden = { code: 'forbidden' };
const VIEWERS = 'viewer reader revealer approver settler budget auditor';

/** Who gets past the door, besides `admin`. It is written apart from the route table, so that the two check each other. */
const ALLOWED = {
  launcher: [
    'post /runs',
    'post /runs/:id/messages',
    'post /runs/:id/close',
    'get /processes/setup',
    'post /processes',
    'post /runs/:id/heartbeat',
    'post /runs/:id/exit',
  ],
  [`launcher ${VIEWERS}`]: [
    'get /runs',
    'get /runs/:id',
    'get /runs/:id/events',
    'get /runs/:id/stream',
    'get /runs/:id/operations',
    'get /writes',
    'get /runs/:id/timeline',
  ],
  [`launcher finance ${VIEWERS}`]: ['get /status', 'get /approvals', 'get /approvals/:id'],
  [VIEWERS]: ['get /stats', 'get /metrics', 'get /who', 'get /calls'],
  'launcher reader revealer': [
    'get /runs/:id/content/:digest',
    'get /runs/:id/report',
    'get /runs/:id/provenance',
    'get /runs/:id/moment',
    'get /runs/:id/diff',
    'post /runs/:id/forks',
  ],
  'reader revealer': ['post /codec/decode'],
  'launcher approver': ['post /runs/:id/revoke'],
  'approver budget': ['post /runs/:id/resume'],
  'approver finance': [
    'post /approvals/:id/approve',
    'post /approvals/:id/deny',
    'post /approvals/:id/withdraw',
    'post /runs/:id/signoffs',
  ],
  approver: ['post /runs/:id/exceptions', 'post /runs/:id/undo'],
  'auditor reader revealer': ['get /runs/:id/export'],
  settler: ['post /operations/:id/settle'],
  auditor: ['post /verification', 'get /checkpoint', 'get /tenant/events', 'get /holdings'],
  '': [
    'post /revocations',
    'get /credentials',
    'post /credentials/lock',
    'post /credentials/unlock',
    'post /runs/:id/keep',
    'post /erasures',
  ],
};

const tokenOf = ({ trail }, fields) =>
  trail.identities.createToken({ tenant: 'default', name: 'someone', kind: 'person', ...fields });
const clientOf = async (runtime, fields, options = {}) =>
  createClient({ url: runtime.url, token: await tokenOf(runtime, fields), ...options });

async function ask({ url }, token, method, path, body) {
  const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };
  const response = await fetch(url + path, {
    method,
    headers,
    body: method === 'post' ? JSON.stringify(body) : undefined,
  });
  return { status: response.status, text: await response.text() };
}

test('every route is described, wants a token, and admits only its roles', async ({ start }) => {
  const runtime = await start(payer());
  const { paths } = await (await fetch(`${runtime.url}/openapi.json`)).json();
  const roles = [...builtInRoles, 'finance'];
  const tokens = await Promise.all(roles.map((role) => tokenOf(runtime, { name: role, roles: [role] })));
  for (const { method, path: pattern } of routes) {
    const name = `${method} ${pattern.slice('/v1'.length)}`;
    const allowed = Object.keys(ALLOWED).find((key) => ALLOWED[key].includes(name));
    expect(allowed, `Say who may use ${name}`).toBeDefined();
    expect(paths[pattern.replace(/:(\w+)/g, '{$1}')]).toHaveProperty(method);
    // Nothing has this id and no route takes this body, so whoever is admitted changes nothing.
    const statusOf = async (token) => (await ask(runtime, token, method, pattern.replace(/:\w+/g, 'none'), [])).status;
    expect(await Promise.all(['', `${tokens[0]}x`].map(statusOf)), name).toEqual([401, 401]);
    const statuses = await Promise.all(tokens.map(statusOf));
    expect(roles.filter((_, index) => statuses[index] !== 403).sort(), name).toEqual(
      `admin ${allowed}`.trim().split(' ').sort(),
    );
  }
});

onBothStores('a run', (database) => {
  test('is out of reach, on every route, for another tenant, purpose or launcher', async ({ start }) => {
    const runtime = await start(payer(), { databaseUrl: await database() });
    const { id } = await runtime.run('agent', 'MARKER', { purpose: 'billing', subjects: ['customer'] });
    const [[approval], [{ content }]] = await Promise.all([runtime.pending(id), runtime.events(id)]);
    const [{ data }] = await runtime.events(id, 'call.prepared');
    const ids = { runs: id, approvals: approval.id, operations: approval.operationId };
    const bodies = {
      forks: { at: '1' },
      messages: { text: 'Hi.' },
      approve: { digest: approval.digest },
      exceptions: { for: 'gap', reason: 'Fine.' },
      signoffs: { task: 'task' },
      exit: { code: 0, signal: null },
      settle: { outcome: 'failed', reason: 'Seen.' },
      revocations: { agent: 'agent' },
      erasures: { subject: 'customer' },
    };
    const queries = {
      moment: '?step=1',
      diff: `?with=${id}`,
      who: `?id=${data.callId}`,
      holdings: '?subject=customer',
    };
    for (const fields of [
      { tenant: 'other', roles: ['admin'] },
      { purposes: ['support'], roles: ['admin'] },
      { roles: ['launcher'] },
    ]) {
      const token = await tokenOf(runtime, fields);
      for (const { method, path: pattern, allow } of routes) {
        const last = pattern.split('/').at(-1);
        const path = pattern.replace(':id', ids[pattern.split('/')[2]]).replace(':digest', content.input.digest);
        const { status, text } = await ask(runtime, token, method, path + (queries[last] ?? ''), bodies[last] ?? {});
        const name = `${JSON.stringify(fields)} ${pattern}`;
        if (pattern.includes(':id'))
          expect(status, name).toBe(fields.roles[0] === 'admin' || allow.includes('launcher') ? 404 : 403);
        // Its own chain names the ids that it has just been refused.
        else if (pattern !== '/v1/tenant/events') expect(text, name).not.toContain(id);
        expect(text, name).not.toContain('MARKER');
      }
    }
    expect((await runtime.client.runs.get(id)).waitingFor).toEqual(['approval']);
    const stranger = await clientOf(runtime, { tenant: 'other', roles: ['admin'] });
    await expect(stranger.runs.launch({ agent: 'agent', input: 'Go.', tenant: 'default' })).rejects.toMatchObject(
      forbidden,
    );
    const bound = await clientOf(runtime, { purposes: ['billing'], roles: ['reader'] });
    expect((await bound.runs.report(id)).mandate.input).toBe('MARKER');
  });
});

test('an approver sees what the decision needs, and reads, exports and refusals are journaled', async ({ start }) => {
  const runtime = await start(payer());
  const { id } = await runtime.run('agent', 'Private.');
  const approver = await runtime.clientOf('approver', ['approver']);
  expect((await approver.approvals.list({ run: id })).approvals).toMatchObject([{ args: { to: 'MARKER' } }]);
  expect(JSON.stringify(await approver.runs.operations(id))).toContain('[hidden]');
  await expect(approver.runs.report(id)).rejects.toMatchObject(forbidden);
  expect(
    JSON.stringify(await (await runtime.clientOf('viewer', ['viewer'])).approvals.list({ run: id })),
  ).not.toContain('MARKER');

  const auditor = await clientOf(runtime, { name: 'auditor', roles: ['auditor'] }, { purpose: 'Prüfung' });
  await expect(auditor.runs.export(id, { content: true })).rejects.toMatchObject(forbidden);
  await (await auditor.runs.export(id)).cancel();
  await (await clientOf(runtime, { roles: ['reader'] }, { purpose: 'Prüfung' })).runs.report(id);
  expect((await auditor.tenantEvents()).events.filter(({ data }) => data.purpose === 'Prüfung')).toMatchObject([
    { type: 'request.refused', data: { id, status: 403 }, actor: { kind: 'person' } },
    { type: 'run.exported', data: { run: id, content: false } },
    { type: 'content.read', data: { run: id } },
  ]);
});

test('a token is stored hashed, expires, can be revoked, and gains nothing by an edit of the database', async ({
  start,
  folder,
}) => {
  const runtime = await start(payer());
  const list = (token) => createClient({ url: runtime.url, token }).runs.list();
  const [brief, revoked, edited] = await Promise.all(
    [{ expires: 1 }, {}, {}].map((fields) => tokenOf(runtime, fields)),
  );
  await Promise.all([revoked, edited].map(list));
  expect(bytesUnder(folder)).not.toContain(revoked.split('.')[1]);
  await runtime.trail.identities.revokeToken(revoked.split('.')[0]);
  const { sql } = runtime.trail.database;
  const tokens = await sql.selectFrom('tokens').selectAll().execute();
  const { rights } = tokens.find(({ id }) => runtime.token.startsWith(id));
  await sql.updateTable('tokens').set({ rights }).where('id', '=', edited.split('.')[0]).execute();
  for (const token of [brief, revoked, edited])
    await expect(list(token)).rejects.toMatchObject({ code: 'unauthenticated' });
});

test('a platform launches and decides for people in a tenant that it picks, and a quorum counts persons', async ({
  start,
}) => {
  const runtime = await start(payer({ quorum: 2, notInitiator: true }));
  const fields = { name: 'platform', kind: 'service', tenants: ['shop'], roles: ['launcher', 'approver', 'delegate'] };
  const platform = await clientOf(runtime, fields, { tenant: 'shop' });
  const launch = { agent: 'agent', input: 'Go.', onBehalfOf: 'buyer' };
  await expect(platform.runs.launch({ ...launch, tenant: 'bank' })).rejects.toMatchObject(forbidden);
  await expect(runtime.client.runs.launch(launch)).rejects.toMatchObject(forbidden);
  const { id } = await platform.runs.wait((await platform.runs.launch(launch)).id);
  const [request] = (await platform.approvals.list({ run: id })).approvals;
  const yes = (client, onBehalfOf) => client.approvals.approve(request.id, { digest: request.digest, onBehalfOf });

  await expect(yes(platform, 'buyer')).rejects.toMatchObject(forbidden);
  await yes(platform, 'first');
  expect((await yes(await runtime.clientOf('first', ['approver'], 'shop'))).status).toBe('pending');
  expect(await yes(platform, 'second')).toMatchObject({
    status: 'approved',
    initiator: { name: 'buyer' },
    approvedBy: [{ name: 'first' }, { name: 'second' }],
  });
  const { events } = await platform.runs.events(id);
  const actors = events
    .filter(({ type }) => ['run.started', 'approval.approved'].includes(type))
    .map(({ actor }) => actor);
  expect(actors).toMatchObject(Array(3).fill({ kind: 'person', via: actors[0].via }));
  expect(new Set([actors[0].via, ...actors.map((actor) => actor.id), undefined]).size).toBe(5);
});
