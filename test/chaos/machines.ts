import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import getPort from 'get-port';
import { startEmbeddedTemporal } from '../../worker/temporal/embedded.js';
import { createDatabase, startPostgres } from '../support/postgres.js';
import { root, startNode } from '../support/processes.js';
import { installRefusals, startCommitLoser } from './journal-faults.js';
import { startShell } from './shell.js';

const WORKERS = 3;
const SERVERS = 2;
export const CONFIG = ['--config', `${root}test/chaos/ledgerun.config.ts`];

/** PostgreSQL, Temporal, three workers and two servers, each a process that is started as in production. */
export async function startMachines({ bin, folder, vendor, dice, cleanup }) {
  const freePort = () => getPort({ host: '127.0.0.1' });
  const [postgres, temporalPort] = [await startPostgres(), await freePort()];
  cleanup.add(() => postgres.remove());
  const machines = { postgres, database: await createDatabase(postgres.url), died: [] };
  machines.startTemporal = async () => {
    machines.temporal = await startEmbeddedTemporal(join(folder, 'temporal'), temporalPort);
  };
  await machines.startTemporal();
  cleanup.add(() => machines.temporal.stop());
  machines.loser = await startCommitLoser(machines.database, dice);
  const env = {
    LEDGERUN_DATABASE_URL: machines.loser.url,
    LEDGERUN_KEY_FILE: join(folder, 'keys.json'),
    LEDGERUN_LOG_LEVEL: 'warn',
    TEMPORAL_ADDRESS: machines.temporal.address,
    CHAOS_VENDOR: vendor.url,
    CHAOS_SHELL: JSON.stringify(await startShell(vendor)),
    CHAOS_TOKEN: 'chaos-secret-5d1c9e07',
  };
  const start = (args) => startNode([bin, ...args, '--json'], { env, cwd: folder });
  machines.command = async (...args) => {
    const { stdout, stderr } = await start(args).exited;
    return stdout ? JSON.parse(stdout) : Promise.reject(new Error(stderr));
  };

  let isOver = false;
  const slotOf = (name, args) => {
    const slot = { name };
    slot.start = async () => {
      // A start fails while PostgreSQL or Temporal is down. An orchestrator would try again too.
      for (slot.ready = undefined; !slot.ready && !isOver;) {
        slot.process = start([...args, ...CONFIG]);
        slot.process.child.stderr.on('data', (text) => appendFileSync(join(folder, `${name}.log`), text));
        slot.ready = await slot.process
          .ready()
          .then(JSON.parse, (error) => (machines.isUp ? undefined : Promise.reject(error)));
      }
      const { process: own } = slot;
      void own.exited.then(
        ({ stderr }) => own.child.killed || machines.died.push(`${name} exited by itself: ${stderr.slice(-500)}`),
      );
    };
    return slot;
  };
  machines.workers = Array.from({ length: WORKERS }, (_, index) => slotOf(`worker-${index}`, ['worker']));
  machines.servers = [];
  for (let index = 0; index < SERVERS; index++)
    machines.servers.push(slotOf(`server-${index}`, ['serve', '--port', String(await freePort())]));
  const slots = [...machines.workers, ...machines.servers];
  machines.stopSlots = () => {
    isOver = true;
    return Promise.all(slots.map((slot) => slot.process?.kill()));
  };
  cleanup.add(machines.stopSlots);
  // All at once, on an empty database and with no key file.
  await Promise.all(slots.map((slot) => slot.start()));
  await installRefusals(machines.database);
  return Object.assign(machines, { isUp: true });
}
