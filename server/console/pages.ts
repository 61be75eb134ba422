import { fileURLToPath } from 'node:url';
import type { HttpBindings } from '@hono/node-server';
import { serveStatic } from '@hono/node-server/serve-static';
import { Hono, type MiddlewareHandler } from 'hono';
import { secureHeaders } from 'hono/secure-headers';
import type { Config } from '../../core/definitions/config.js';
import { check } from '../../core/definitions/schema.js';
import { LedgerunError } from '../../core/errors.js';
import { readJson } from '../body.js';
import { type SignInCodes, signInRequest, signInWithOidc } from './sign-in.js';

const root = fileURLToPath(new URL('../../console', import.meta.url));
const [SELF, NONE] = [["'self'"], ["'none'"]];
const contentSecurityPolicy = {
  defaultSrc: NONE,
  scriptSrc: SELF,
  styleSrc: SELF,
  imgSrc: SELF,
  connectSrc: SELF,
  baseUri: NONE,
  formAction: NONE,
  frameAncestors: NONE,
  requireTrustedTypesFor: ["'script'"],
};

/** The console's files and its sign-in. It sets no cookie, so another site cannot have a browser act for anyone. */
export function consolePages({ oidc, url }: Config, codes: SignInCodes): Hono<{ Bindings: HttpBindings }> {
  const app = new Hono<{ Bindings: HttpBindings }>();
  const knownHost: MiddlewareHandler<{ Bindings: HttpBindings }> = (exchange, next) => {
    const { hostname } = new URL(exchange.req.url);
    const isLoopback = /^(127\.|::1$|::ffff:127\.)/.test(exchange.env.incoming.socket.localAddress ?? '');
    // Any site can point a name of its own at this machine.
    const isKnown =
      /^(localhost|[\d.]+|\[.*\])$/.test(hostname) || (url ? new URL(url).hostname === hostname : !isLoopback);
    if (!isKnown)
      throw new LedgerunError('forbidden', "The console is not served under this name. Set the config's `url` to it.");
    return next();
  };
  for (const path of ['/', '/assets/*', '/sign-in'])
    app.use(
      path,
      knownHost,
      secureHeaders({ contentSecurityPolicy, strictTransportSecurity: false, xFrameOptions: 'DENY' }),
    );
  app.get('/', serveStatic({ root, onFound: (_, exchange) => exchange.header('cache-control', 'no-cache') }));
  app.get('/assets/*', serveStatic({ root }));
  app.get('/sign-in', (exchange) =>
    exchange.json({
      issuer: oidc?.issuer ?? null,
      clientId: oidc?.clientId ?? null,
      scope: oidc?.scope ?? 'openid email',
    }),
  );
  app.post('/sign-in', async (exchange) => {
    const request = check(signInRequest, await readJson(exchange.req.raw), 'The body');
    return exchange.json(
      'code' in request ? { token: await codes.redeem(request.code) } : await signInWithOidc(oidc, request),
      200,
      { 'cache-control': 'no-store' },
    );
  });
  return app;
}
