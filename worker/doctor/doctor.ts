import { ALL_CREDENTIALS } from '../../trail/acts/locks.js';
import { isPostgres } from '../../trail/store/database.js';
import { storeFromEnv } from '../data-folder.js';
import { defaultTaskQueue } from '../host.js';
import { checkConfig } from './config.js';
import { Diagnoses, type Diagnosis } from './diagnoses.js';
import { checkServices } from './services.js';
import { checkStore } from './store.js';
import { checkEmbeddedTemporal, checkTemporal } from './temporal.js';

/** Checks what `dev`, `worker` and `serve` would meet in this environment. It changes nothing. */
export async function diagnose(configFile: string, folder: string): Promise<Diagnosis[]> {
  const found = new Diagnoses();
  const config = await found.attempt('config', () => checkConfig(found, configFile));
  const location = await found.attempt('store', () => storeFromEnv(folder));
  const store = location && (await found.attempt('store', () => checkStore(found, location, config)));
  const isStoreSound = !found.all.some(({ check, status }) => check === 'store' && status === 'problem');
  const locked = Object.keys(store?.locks ?? {});
  if (config)
    await checkServices(
      found,
      config,
      (name) => isStoreSound && !locked.includes(name) && !locked.includes(ALL_CREDENTIALS),
    );
  const taskQueue = process.env.LEDGERUN_TASK_QUEUE || (store && defaultTaskQueue(store.id));
  const isShared = location && isPostgres(location.database);
  if (isShared && !process.env.LEDGERUN_KEY_FILE)
    found.add(
      'warning',
      'keys',
      `The only keys to this database are in ${location.keyFile}. Keep the file where it lasts, and set LEDGERUN_KEY_FILE to it.`,
    );
  await found.attempt('temporal', () =>
    process.env.TEMPORAL_ADDRESS ? checkTemporal(found, taskQueue, store, config) : checkEmbeddedTemporal(found),
  );
  if (isShared && !process.env.TEMPORAL_ADDRESS)
    found.add(
      'warning',
      'temporal',
      '`worker` and `serve` will look for Temporal on this machine. Set TEMPORAL_ADDRESS.',
    );
  return found.all;
}
