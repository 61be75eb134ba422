import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { getRequestListener } from '@hono/node-server';
import { LedgerunError, messageOf } from '../core/errors.js';

type App = { fetch(request: Request, node: never): Response | Promise<Response> };

export interface Listener {
  url: string;
  /** Requests wait until this is called. */
  serve(app: App): void;
  close(): Promise<void>;
}

const CLOSE_GRACE_MS = 500;
const MAX_CONNECTIONS = 50_000;
// Longer than balancers keep an idle connection, or they would send on one that is just being closed.
const IDLE_MS = 75_000;

/** Takes the port before anything slow is started, so that a busy one is reported at once. */
export async function listen(host: string, port: number): Promise<Listener> {
  const { promise: ready, resolve: serve } = Promise.withResolvers<App>();
  // The adapter would otherwise replace the Request and Response that tools and providers see.
  const handler = getRequestListener(async (request, node) => (await ready).fetch(request, node as never), {
    overrideGlobalObjects: false,
  });
  const server = Object.assign(createServer({ keepAliveTimeout: IDLE_MS }, handler), {
    maxConnections: MAX_CONNECTIONS,
  });
  try {
    await once(server.listen(port, host), 'listening');
  } catch (error) {
    const busy = (error as NodeJS.ErrnoException).code === 'EADDRINUSE';
    const cause = busy ? `Port ${port} is in use.` : `Cannot listen on ${host}:${port}: ${messageOf(error)}.`;
    throw new LedgerunError('setup', `${cause} Choose another with --port, or --port 0 for any free one.`);
  }
  return {
    url: `http://${host.includes(':') ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`,
    serve,
    async close() {
      if (!server.listening) return;
      const closed = once(server.close(), 'close');
      // Event streams never end by themselves.
      const timer = setTimeout(() => server.closeAllConnections(), CLOSE_GRACE_MS);
      await closed;
      clearTimeout(timer);
    },
  };
}
