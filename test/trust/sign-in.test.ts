import { decodeJwt, generateKeyPair, SignJWT, UnsecuredJWT } from 'jose';
import { createClient } from 'ledgerun/client';
import { expect } from 'vitest';
import { call, tool } from '../support/evidence.js';
import { confirm, startIssuer } from '../support/issuer.js';
import { bin, startNode } from '../support/processes.js';
import { agent, test } from '../support/runtime.js';

test('a person signs in at an OpenID provider and approves, and no other token of its kind works', async ({
  start,
  defer,
}) => {
  const { issuer, privateKey } = await startIssuer(defer);
  const oidc = {
    issuer,
    audience: 'ledgerun',
    clientId: 'ledgerun',
    roles: ({ sub }) => (sub === 'lead' ? ['approver'] : []),
  };
  const runtime = await start(
    agent(
      tool('pay', () => 1, { approval: 'call' }),
      [call('pay'), 'Done.'],
    ),
    { config: { oidc } },
  );
  const login = startNode([bin, 'login'], { env: { LEDGERUN_URL: runtime.url } });
  defer(login.kill);
  const { id } = await runtime.run('agent', 'Go.');
  await expect.poll(() => login.output.stderr).toContain('confirm the code');
  await confirm(/http\S+/.exec(login.output.stderr)[0], 'lead');
  const token = (await login.exited).stdout.trim();

  const as = (token) => createClient({ url: runtime.url, token });
  const [request] = await runtime.pending(id);
  expect((await as(token).approvals.approve(request.id, { digest: request.digest })).approvedBy).toMatchObject([
    { kind: 'person', name: 'lead' },
  ]);
  await expect(as(token).runs.launch({ agent: 'agent', input: 'Go.' })).rejects.toMatchObject({ code: 'forbidden' });

  const signed = (claims, key = privateKey) =>
    new SignJWT({ ...decodeJwt(token), ...claims }).setProtectedHeader({ alg: 'RS256', kid: 'only' }).sign(key);
  const tokens = await Promise.all([
    signed({}),
    signed({ sub: 'guest' }),
    signed({ aud: 'another' }),
    signed({ iss: 'https://example.com' }),
    signed({ exp: 1 }),
    signed({}, (await generateKeyPair('RS256')).privateKey),
    new UnsecuredJWT(decodeJwt(token)).encode(),
  ]);
  const named = async (email_verified) =>
    (await as(await signed({ email: 'lead@example.com', email_verified })).runs.get(id)) &&
    (await runtime.trail.database.sql.selectFrom('people').selectAll().where('name', '=', 'lead@example.com').execute())
      .length;
  expect([await named(false), await named(true)]).toEqual([0, 1]);
  const outcomes = tokens.map((one) =>
    as(one)
      .runs.get(id)
      .then(
        () => 'ok',
        ({ code }) => code,
      ),
  );
  expect(await Promise.all(outcomes)).toEqual(['ok', 'forbidden', ...Array(5).fill('unauthenticated')]);
});
