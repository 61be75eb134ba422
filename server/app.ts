import { STATUS_CODES } from 'node:http';
import type { HttpBindings } from '@hono/node-server';
import { type Context as Exchange, Hono } from 'hono';
import { streamSSE } from 'hono/streaming';
import { check } from '../core/definitions/schema.js';
import { errorStatus, framesOf, isLedgerunError, LedgerunError } from '../core/errors.js';
import type { Log } from '../core/log.js';
import type { StreamItem } from '../core/schemas/views.js';
import { authenticate, type Context, type Service } from '../service/context.js';
import { readJson } from './body.js';
import type { Asks } from './gateway/asks.js';
import { gateway } from './gateway.js';
import { describeApi } from './openapi.js';
import type { Route } from './route.js';
import { routes } from './routes.js';

const KEEP_ALIVE_MS = 15_000;

type App = Hono<{ Bindings: HttpBindings; Variables: { context: Context } }>;

export function createApp(service: Service, asks: Asks, version: string, log: Log): App {
  const app: App = new Hono();
  app.use(gateway(service, asks, log));
  let description: object | undefined;
  app.get('/openapi.json', (exchange) => {
    description ??= describeApi(routes, version);
    return exchange.json(description);
  });

  // Even on loopback: any local process or web page can reach that.
  app.use('/v1/*', async (exchange, next) => {
    const token = /^Bearer +([\w.-]+)$/i.exec(exchange.req.header('authorization') ?? '')?.[1];
    exchange.set('context', await authenticate(service, token));
    exchange.header('cache-control', 'no-store');
    await next();
  });
  for (const route of routes)
    app[route.method](route.path, (exchange) => answer(route, exchange.get('context'), exchange));

  app.notFound((exchange) =>
    problem(exchange, new LedgerunError('not_found', 'There is no such route. /openapi.json describes the API.')),
  );
  app.onError((error, exchange) => {
    if (isLedgerunError(error) && errorStatus[error.code] < 500) return problem(exchange, error);
    log.error(
      { path: exchange.req.routePath, stack: framesOf(error) },
      isLedgerunError(error) ? error.message : 'A request failed',
    );
    return problem(exchange, isLedgerunError(error) ? error : new LedgerunError('internal', "See the server's log."));
  });
  return app;
}

async function answer(route: Route, context: Context, exchange: Exchange): Promise<Response> {
  const { req: request } = exchange;
  if (context.parent && !route.forProcesses)
    throw new LedgerunError(
      'forbidden',
      "A launched process's token works only at the gateway. Ask a person to do this.",
    );
  const { id = '', digest = '' } = request.param() as Record<string, string>;
  if (!/^\w{0,100}$/.test(id + digest))
    throw new LedgerunError('not_found', 'That is not an id. Ids look like run_01J….');
  const filled = Object.entries(request.query()).filter(([, value]) => value !== '');
  const result = await route.handle(context, {
    id,
    digest,
    body: route.body && check(route.body, await readJson(request.raw), 'The body'),
    query: route.query && check(route.query, Object.fromEntries(filled), 'The query'),
    header: (name) => request.header(name),
    get signal() {
      return request.raw.signal;
    },
  });
  if (route.format === 'events') return stream(exchange, result as AsyncIterable<StreamItem>);
  const json = route.format === 'json' ? (result as string) : JSON.stringify(result);
  return exchange.body(json, route.status ?? 200, { 'content-type': 'application/json' });
}

/** The last event, `end`, tells a finished stream from a broken one. */
function stream(exchange: Exchange, events: AsyncIterable<StreamItem>): Response {
  return streamSSE(exchange, async (sse) => {
    await sse.write(':\n\n');
    const keepAlive = setInterval(() => void sse.write(':\n\n'), KEEP_ALIVE_MS);
    try {
      for await (const event of events) await sse.writeSSE({ id: event.id, data: JSON.stringify(event) });
      await sse.writeSSE({ event: 'end', data: '{}' });
    } catch {
      // The client reconnects, and that request reports the cause.
    } finally {
      clearInterval(keepAlive);
    }
  });
}

function problem(exchange: Exchange, { code, message }: LedgerunError): Response {
  const status = errorStatus[code];
  const body = { type: 'about:blank', title: STATUS_CODES[status], status, detail: message, code };
  // The rest of the body may be unread, and would pass for the next request.
  if (code === 'too_large' || code === 'unauthenticated') exchange.header('connection', 'close');
  if (code === 'unauthenticated') exchange.header('www-authenticate', 'Bearer');
  return exchange.body(JSON.stringify(body), status, { 'content-type': 'application/problem+json' });
}
