import { Client } from '@temporalio/client';
import type { BundlerPlugin, WorkerOptions, WorkerPlugin } from '@temporalio/worker';
import { type Config, defineConfig } from '../core/definitions/config.js';
import { LedgerunError } from '../core/errors.js';
import type { Log } from '../core/log.js';
import { listen } from '../server/listen.js';
import type { Trail, TrailLocation } from '../trail/trail.js';
import { Cleanup } from './cleanup.js';
import { locateStore } from './data-folder.js';
import { startHost } from './host.js';
import { createLog } from './log.js';
import { FAILURE_CONVERTER } from './temporal/codec.js';
import type { Engine } from './temporal/engine.js';

export interface PluginOptions {
  config: Config;
  /** Default: the one that the `ledgerun` command would use. */
  store?: TrailLocation;
  /** Also serve the API from this process. */
  api?: { port: number; host?: string };
  log?: Log;
}

export interface LedgerunPlugin extends WorkerPlugin, BundlerPlugin {
  /** Set once the worker is created. */
  trail?: Trail;
  url?: string;
}

/** Adds ledgerun to a Temporal worker, beside its own workflows and activities, for as long as that runs. */
export function ledgerunPlugin({ config, store, api, log = createLog('info') }: PluginOptions): LedgerunPlugin {
  let stop = async (): Promise<void> => {};
  const plugin: LedgerunPlugin = {
    name: 'ledgerun',
    configureBundler: (options) => ({ failureConverterPath: FAILURE_CONVERTER, ...options }),
    configureWorker: (options) =>
      Cleanup.guard(async (cleanup) => {
        const { connection, namespace, taskQueue } = options;
        if (!connection)
          throw new LedgerunError(
            'setup',
            "ledgerun shares the worker's connection. Give Worker.create a `connection`.",
          );
        const listener = api && (await listen(api.host ?? '127.0.0.1', api.port));
        cleanup.add(() => listener?.close());
        const location = store ?? locateStore(process.env.LEDGERUN_DATA || '.ledgerun', { create: true });
        const host = { config: defineConfig(config), store: location, taskQueue, work: true, listener, log };
        const { trail, engine } = await startHost(host, new Client({ connection, namespace }), cleanup);
        Object.assign(plugin, { trail, url: listener?.url });
        stop = cleanup.stop;
        return extend(options, engine as Engine);
      }),
    runWorker: (worker, next) => next(worker).finally(() => stop()),
  };
  return plugin;
}

function extend(options: WorkerOptions, { activities, dataConverter: ours }: Engine): WorkerOptions {
  const theirs = options.dataConverter;
  // Ours comes first, so that a codec of theirs wraps it and still reads every payload that it wrote.
  const payloadCodecs = [...(ours?.payloadCodecs ?? []), ...(theirs?.payloadCodecs ?? [])];
  return {
    ...options,
    activities: { ...options.activities, ...activities },
    dataConverter: ours ? { ...ours, ...theirs, payloadCodecs } : theirs,
  };
}
