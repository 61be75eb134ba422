import type { HttpBindings } from '@hono/node-server';
import { RESPONSE_ALREADY_SENT } from '@hono/node-server/utils/response';
import type { MiddlewareHandler } from 'hono';
import { errorStatus, framesOf, isLedgerunError, LedgerunError } from '../core/errors.js';
import type { Log } from '../core/log.js';
import type { Service } from '../service/context.js';
import { type RunToken, readRunToken } from '../service/gateway/run-token.js';
import { asOutage } from '../trail/store/outage.js';
import { forCaller } from './errors.js';
import type { Asks } from './gateway/asks.js';
import type { McpEndpoint } from './gateway/mcp.js';
import { proxy, refusal } from './gateway/proxy.js';

const LOOPBACK = /^https?:\/\/(localhost|127\.0\.0\.1|\[::1\])(:\d+)?$/;

/** Takes the requests of launched processes. A credential's own token works on any path, for SDKs that allow no prefix. */
export function gateway(
  { trail, access, rate, closing }: Service,
  asks: Asks,
  log: Log,
): MiddlewareHandler<{ Bindings: HttpBindings }> {
  let mcp: Promise<McpEndpoint> | undefined;
  const tokenOf = ({ headers }: Request): RunToken | undefined => {
    const basic = /^Basic +(\S+)/i.exec(headers.get('authorization') ?? '')?.[1] ?? '';
    return readRunToken(trail.keyring, [...headers.values(), Buffer.from(basic, 'base64')].join(' '));
  };

  return async ({ req: { raw: request, path }, env: { outgoing } }, next) => {
    const token = tokenOf(request);
    const isMcp = path === '/mcp' && !token?.credential;
    if (!isMcp && !token?.credential && !path.startsWith('/gateway/')) return next();
    try {
      if (!LOOPBACK.test(request.headers.get('origin') ?? 'http://localhost'))
        throw new LedgerunError('forbidden', 'A web page cannot use the gateway.');
      if (!token)
        throw new LedgerunError(
          'unauthenticated',
          'The request has no token of a run. Launch the process with `ledgerun exec`.',
        );
      if (closing.aborted) throw new LedgerunError('unavailable', 'This server is stopping. Ask again.');
      rate.count(`gateway ${token.runId}`);
      if (!isMcp) return await proxy(asks, token, request, outgoing).then(() => RESPONSE_ALREADY_SENT);
      mcp ??= import('./gateway/mcp.js').then(({ McpEndpoint }) => new McpEndpoint(asks, log));
      return await (await mcp).fetch(token.runId, request);
    } catch (thrown) {
      const error = asOutage(trail.database, thrown);
      if (!isLedgerunError(error) && !outgoing.destroyed)
        log.error({ runId: token?.runId, stack: framesOf(error) }, 'A request to the gateway failed');
      if (!token)
        await access
          .refused({}, { method: request.method.slice(0, 10), route: isMcp ? '/mcp' : '/gateway/*', status: 401 })
          .catch(() => {});
      if (outgoing.headersSent) return outgoing.destroy() && RESPONSE_ALREADY_SENT;
      const { code, message } = forCaller(error);
      const { body, status, headers } = refusal(errorStatus[code], code, message);
      // git sends the password of a URL only when it is asked for.
      const challenge = status === 401 && !isMcp && { 'www-authenticate': 'Basic realm="ledgerun"' };
      return new Response(body, { status, headers: { ...headers, ...challenge, connection: 'close' } });
    }
  };
}
