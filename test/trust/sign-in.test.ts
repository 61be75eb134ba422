import { decodeJwt, generateKeyPair, SignJWT, UnsecuredJWT } from 'jose';
import { createClient } from 'ledgerun/client';
import { expect } from 'vitest';
import { startApi } from '../support/api.js';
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
  await expect(as(tokens[2]).runs.get(id)).rejects.toThrow('Get one for ledgerun');
});

test('login fails if the issuer gives no ID token', async () => {
  const answers = {
    '/sign-in': () => ({ issuer: origin, clientId: 'ledgerun' }),
    '/.well-known/openid-configuration': () => ({
      issuer: origin,
      device_authorization_endpoint: `${origin}/device`,
      token_endpoint: `${origin}/token`,
    }),
    '/device': () => ({ device_code: 'd', user_code: 'u', verification_uri: origin, expires_in: 60, interval: 1 }),
    '/token': () => ({ access_token: 'a', token_type: 'Bearer' }),
  };
  const { origin } = await startApi(({ url }) => answers[url]());
  expect(await startNode([bin, 'login'], { env: { LEDGERUN_URL: origin } }).exited).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringContaining('no ID token'),
  });
});
