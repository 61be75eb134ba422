import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Config } from '../core/definitions/config.js';
import type { Log } from '../core/log.js';
import { SignInCodes } from '../server/console/sign-in.js';
import { type Listener, listen } from '../server/listen.js';
import { type Caller, DEFAULT_TENANT } from '../trail/identities.js';
import type { Trail, TrailLocation } from '../trail/trail.js';
import { Cleanup } from './cleanup.js';
import { lockDataFolder, prepareDataFolder, writePrivately } from './data-folder.js';
import type { Runtime } from './runtime.js';
import { startEmbeddedTemporal } from './temporal/embedded.js';
import type { TemporalSettings } from './temporal/settings.js';

export interface DevOptions {
  config: Config;
  folder: string;
  store: TrailLocation;
  port: number;
  /** Default: a server of its own, in `folder`. */
  temporal?: TemporalSettings;
  taskQueue?: string;
  log: Log;
}

export interface Dev extends Runtime {
  url: string;
  token: string;
  temporalAddress: string;
  /** Signs in to the console as the operator, once. */
  signInLink(): string;
}

/** Worker, API and Temporal's server on one machine, with all their files in one folder. */
export function startDev(options: DevOptions): Promise<Dev> {
  return Cleanup.guard(async (cleanup) => {
    const folder = prepareDataFolder(options.folder);
    cleanup.add(lockDataFolder(folder));
    const listener = await listen('127.0.0.1', options.port);
    cleanup.add(() => listener.close());

    // Temporal's SDK takes about as long to load as its server takes to start.
    const [embedded, { startRuntime }] = await Promise.all([
      options.temporal ? undefined : startEmbeddedTemporal(join(folder, 'temporal')),
      import('./runtime.js'),
    ]);
    cleanup.add(() => embedded?.stop());
    const temporal = options.temporal ?? { address: embedded?.address as string };
    const codes = new SignInCodes();
    // Requests wait for the files below, so that a script which has seen /readyz finds them.
    let open = (): void => {};
    const serve: Listener['serve'] = (app) => {
      open = () => listener.serve(app);
    };
    const runtime = await startRuntime({ ...options, temporal, work: true, listener: { ...listener, serve }, codes });
    const failed = Promise.race([runtime.failed, ...(embedded ? [embedded.failed] : [])]);
    cleanup.add(() => Promise.race([runtime.stop(), failed]));

    const token = await operatorToken(runtime.trail, join(folder, 'token'));
    writePrivately(join(folder, 'url'), listener.url);
    cleanup.add(() => rmSync(join(folder, 'url'), { force: true }));
    open();
    const { identities } = runtime.trail;
    const session = async (): Promise<string> => {
      const { tenant, name, kind, roles, tenants } = (await identities.authenticate(token)) as Caller;
      return identities.createToken({ tenant, name, kind, roles, tenants, expires: '7d' });
    };
    const signInLink = (): string => `${listener.url}/#/sign-in?code=${codes.issue(session)}`;
    return {
      ...runtime,
      url: listener.url,
      token,
      signInLink,
      temporalAddress: temporal.address,
      failed,
      stop: cleanup.stop,
    };
  });
}

/** The same token after a restart, so that programs which hold it keep working. */
async function operatorToken({ identities }: Trail, path: string): Promise<string> {
  const kept = existsSync(path) ? readFileSync(path, 'utf8').trim() : undefined;
  if (kept && (await identities.authenticate(kept))) return kept;
  const name = process.env.USER || process.env.LOGNAME || 'operator';
  const token = await identities.createToken({
    tenant: DEFAULT_TENANT,
    name,
    kind: 'person',
    roles: ['admin'],
    expires: 'never',
  });
  writePrivately(path, token);
  return token;
}
