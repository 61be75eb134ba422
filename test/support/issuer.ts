import { once } from 'node:events';
import { createServer } from 'node:http';
import { exportJWK, generateKeyPair } from 'jose';
import Provider from 'oidc-provider';

/** A real OpenID provider on loopback, at which any name can sign in. */
export async function startIssuer(defer) {
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  defer(() => server.close().closeAllConnections());
  const issuer = `http://127.0.0.1:${server.address().port}`;
  const { privateKey } = await generateKeyPair('RS256', { extractable: true });
  const client = {
    token_endpoint_auth_method: 'none',
    grant_types: ['urn:ietf:params:oauth:grant-type:device_code', 'authorization_code'],
    // A native client may come back on any port of loopback.
    application_type: 'native',
    response_types: ['code'],
    redirect_uris: ['http://127.0.0.1/'],
  };
  const provider = new Provider(issuer, {
    clients: [{ client_id: 'ledgerun', ...client }],
    jwks: { keys: [{ ...(await exportJWK(privateKey)), kid: 'only' }] },
    features: { deviceFlow: { enabled: true } },
  });
  server.on('request', provider.callback());
  return { issuer, privateKey };
}

/** Goes through the issuer's pages as a person would, and submits each form. */
export async function confirm(start, login) {
  const cookies = new Map();
  for (let [url, body, steps] = [start, undefined, 0]; steps < 20; steps++) {
    const response = await fetch(url, {
      method: body ? 'POST' : 'GET',
      body,
      redirect: 'manual',
      headers: { cookie: [...cookies.values()].join('; ') },
    });
    for (const cookie of response.headers.getSetCookie()) cookies.set(cookie.split('=')[0], cookie.split(';')[0]);
    const page = await response.text();
    const next = response.headers.get('location') ?? /<form[^>]* action="([^"]+)"/.exec(page)?.[1];
    if (!next) return;
    const hidden = [...page.matchAll(/type="hidden" name="(\w+)" value="([^"]*)"/g)].map(([, name, value]) => [
      name,
      value,
    ]);
    [url, body] = [
      new URL(next, url),
      response.ok ? new URLSearchParams([...hidden, ['login', login], ['password', 'any']]) : undefined,
    ];
  }
  throw new Error('The sign-in does not end.');
}
