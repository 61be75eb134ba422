import { STATUS_CODES } from 'node:http';
import { pipeline } from 'node:stream/promises';
import type { HttpBindings } from '@hono/node-server';
import { RESPONSE_ALREADY_SENT } from '@hono/node-server/utils/response';
import { type Context as Exchange, Hono } from 'hono';
import { cors } from 'hono/cors';
import { routePath } from 'hono/route';
import { streamSSE } from 'hono/streaming';
import { errorStatus, framesOf, isLedgerunError, LedgerunError } from '../core/errors.js';
import type { Log } from '../core/log.js';
import type { StreamItem } from '../core/schemas/views.js';
import type { Service } from '../service/context.js';
import { asOutage } from '../trail/store/outage.js';
import { admit } from './admit.js';
import { consolePages } from './console/pages.js';
import type { SignInCodes } from './console/sign-in.js';
import { forCaller } from './errors.js';
import type { Asks } from './gateway/asks.js';
import { gateway } from './gateway.js';
import { health } from './health.js';
import { describeApi } from './openapi.js';
import type { Route } from './route.js';
import { routes } from './routes.js';

const KEEP_ALIVE_MS = 15_000;

type App = Hono<{ Bindings: HttpBindings }>;

export function createApp(service: Service, asks: Asks, codes: SignInCodes, version: string, log: Log): App {
  const app: App = new Hono();
  app.use(gateway(service, asks, log));
  let description: object | undefined;
  app.get('/openapi.json', (exchange) => {
    description ??= describeApi(routes, version);
    return exchange.json(description);
  });

  const { codecOrigins = [] } = service.catalog.config;
  app.use(
    '/v1/codec/*',
    cors({
      origin: codecOrigins,
      allowHeaders: ['authorization', 'authorization-extras', 'content-type', 'x-namespace'],
      allowMethods: ['POST'],
    }),
  );
  for (const route of routes)
    app[route.method](route.path, async (exchange) =>
      answer(route, await admit(service, route, exchange.req), exchange, log),
    );

  app.route('/', health(service)).route('/', consolePages(service.catalog.config, codes));
  app.notFound((exchange) =>
    problem(exchange, new LedgerunError('not_found', 'There is no such route. /openapi.json describes the API.')),
  );
  app.onError((thrown, exchange) => {
    const error = asOutage(service.trail.database, thrown);
    if (isLedgerunError(error) && errorStatus[error.code] < 500) return problem(exchange, error);
    // A request that was cut off by a stop then finds the store closed.
    if (!(service.closing.aborted && exchange.req.raw.signal.aborted))
      log.error(
        { path: routePath(exchange), stack: isLedgerunError(error) ? undefined : framesOf(error) },
        isLedgerunError(error) ? error.message : 'A request failed',
      );
    return problem(exchange, forCaller(error));
  });
  return app;
}

function answer(route: Route, result: unknown, exchange: Exchange, log: Log): Response {
  exchange.header('cache-control', 'no-store');
  if (route.format === 'lines') {
    const { outgoing } = exchange.env as HttpBindings;
    outgoing.writeHead(200, { 'content-type': 'application/jsonl', 'cache-control': 'no-store' });
    // The client sees the connection break, and so keeps no half of a file.
    pipeline(result as AsyncIterable<string>, outgoing).catch(
      (error: unknown) => isLedgerunError(error) && log.error({ path: route.path }, error.message),
    );
    return RESPONSE_ALREADY_SENT;
  }
  if (route.format === 'events') return stream(exchange, result as AsyncIterable<StreamItem>);
  if (route.format === 'text')
    return exchange.body(result as string, 200, { 'content-type': 'text/plain; version=0.0.4' });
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

function problem(exchange: Exchange, { code, message, retryAfter }: LedgerunError): Response {
  const status = errorStatus[code];
  const body = { type: 'about:blank', title: STATUS_CODES[status], status, detail: message, code };
  // The rest of the body may be unread, and would pass for the next request.
  if (['too_large', 'unauthenticated', 'forbidden', 'rate_limited'].includes(code))
    exchange.header('connection', 'close');
  if (retryAfter) exchange.header('retry-after', String(retryAfter));
  if (code === 'unauthenticated') exchange.header('www-authenticate', 'Bearer');
  return exchange.body(JSON.stringify(body), status, { 'content-type': 'application/problem+json' });
}
