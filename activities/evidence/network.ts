import { AsyncLocalStorage } from 'node:async_hooks';
import { subscribe } from 'node:diagnostics_channel';

const watching = new AsyncLocalStorage<{ used: boolean } | undefined>();

// Node tells of `fetch`, `http` and new sockets. It does not tell of a child process, or of a socket that is open already.
for (const channel of ['undici:request:create', 'http.client.request.start', 'net.client.socket']) {
  subscribe(channel, () => {
    const watch = watching.getStore();
    if (watch) watch.used = true;
  });
}

/** Sets `watch.used` if the work goes to the network on its own. */
export function watched<T>(watch: { used: boolean }, work: () => T): T {
  return watching.run(watch, work);
}

/** For what we do on a tool's behalf. */
export function unwatched<A extends unknown[], T>(work: (...args: A) => T): (...args: A) => T {
  return (...args) => watching.run(undefined, work, ...args);
}
