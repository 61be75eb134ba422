import { framesOf, LedgerunError } from '../../core/errors.js';
import type { Log } from '../../core/log.js';
import { health } from '../../server/health.js';
import { listen } from '../../server/listen.js';
import { loadConfig } from '../../worker/config-file.js';
import { locateStore } from '../../worker/data-folder.js';
import { startDev } from '../../worker/dev.js';
import { keepHeapSmall } from '../../worker/heap.js';
import { createLog } from '../../worker/log.js';
import type { Runtime, RuntimeOptions } from '../../worker/runtime.js';
import { temporalFromEnv } from '../../worker/temporal/settings.js';
import { type Common, dataArgument, dataFolder } from '../options.js';
import { fields, note, paint, print } from '../output/text.js';

export interface ProcessOptions extends Common {
  config: string;
  port: number;
  host: string;
  healthPort?: number;
}

export async function dev(options: ProcessOptions): Promise<void> {
  const shared = await settings(options, 'warn');
  const folder = dataFolder(options);
  const temporal = process.env.TEMPORAL_ADDRESS ? shared.temporal : undefined;
  const runtime = await startDev({ ...shared, temporal, folder, port: options.port });
  const { url, token, temporalAddress } = runtime;
  const agents = shared.config.agents.map(({ name }) => name);
  await untilStopped(runtime, shared.log, () =>
    print(options, { url, token }, () => {
      const facts = fields({
        console: runtime.signInLink(),
        api: url,
        token: `in ${folder}/token`,
        temporal: temporalAddress,
        agents: agents.join(', '),
      });
      return `${paint('green', 'ledgerun is ready.')}\n${facts}\n\nIn another terminal: npx ledgerun run ${agents[0]} "…"${dataArgument(options)}`;
    }),
  );
}

export async function worker(options: ProcessOptions): Promise<void> {
  const shared = await settings(options, 'info');
  const probes = options.healthPort === undefined ? undefined : await listen(options.host, options.healthPort);
  const runtime = await start({ ...shared, work: true });
  probes?.serve(health(runtime.service));
  const {
    temporal: { taskQueue },
    leaseId,
  } = runtime;
  await untilStopped(runtime, shared.log, () =>
    print(
      options,
      { taskQueue, leaseId },
      () => `${leaseId} is ready, on task queue ${taskQueue} and ${runtime.trail.database.name}.`,
    ),
  );
}

export async function serve(options: ProcessOptions): Promise<void> {
  const shared = await settings(options, 'info');
  const listener = await listen(options.host, options.port);
  const runtime = await start({ ...shared, work: false, listener });
  await untilStopped(runtime, shared.log, () =>
    print(
      options,
      { url: listener.url, leaseId: runtime.leaseId },
      ({ url, leaseId }) => `The API is ready at ${url}, as ${leaseId}, on ${runtime.trail.database.name}.`,
    ),
  );
}

async function settings(options: ProcessOptions, logLevel: string): Promise<Omit<RuntimeOptions, 'work'>> {
  keepHeapSmall();
  return {
    log: createLog(logLevel),
    config: await loadConfig(options.config),
    store: locateStore(dataFolder(options), { create: true }),
    temporal: temporalFromEnv(),
    taskQueue: process.env.LEDGERUN_TASK_QUEUE || undefined,
  };
}

async function start(options: RuntimeOptions): Promise<Runtime> {
  return (await import('../../worker/runtime.js')).startRuntime(options);
}

/** The first signal lets open calls finish, so that none becomes unknown. A second one does not wait. */
async function untilStopped(runtime: Runtime, log: Log, announce: () => void): Promise<void> {
  let askedAt: number | undefined;
  const signalled = new Promise<void>((resolve) => {
    const onSignal = (): void => {
      // npm passes a Ctrl-C on, so one key press can arrive twice.
      if (askedAt !== undefined && Date.now() - askedAt > 1000) process.exit(1);
      askedAt ??= Date.now();
      resolve();
    };
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, onSignal);
  });
  // A terminal that closes, or a tool that leaves a promise to reject, must not cut off other runs' writes.
  for (const stream of [process.stdout, process.stderr]) stream.removeAllListeners('error').on('error', () => {});
  process.on('unhandledRejection', (error) =>
    log.error({ at: framesOf(error) }, 'A promise was rejected, and nothing awaited it'),
  );
  const crashed = new Promise<never>((_, reject) => {
    process.on('uncaughtException', (error) =>
      reject(new LedgerunError('internal', `Stopped after an uncaught error.\n${framesOf(error)}`)),
    );
  });
  announce();
  try {
    await Promise.race([signalled, runtime.failed, crashed]);
    if (process.stderr.isTTY) note('Stopping once the open calls have finished. Press Ctrl-C again not to wait.');
    else log.info({}, 'Stopping once the open calls have finished. A second signal does not wait.');
  } finally {
    await runtime.stop();
  }
}
