import { on } from 'node:events';
import { setTimeout } from 'node:timers/promises';
import { Cleanup } from '../../worker/cleanup.js';
import { diceOf } from './dice.js';
import { FAULT_NAMES, Faults } from './faults.js';
import { query } from './journal-faults.js';
import { CONFIG, startMachines } from './machines.js';
import { People } from './people.js';
import { launchesOf, treeOf } from './plans.js';
import { READS, startVendor } from './vendor.js';

const RUNS_PER_FAULT = 20;
const OPEN_RUNS = 100;
const ROUND_MS = 400;

/** Makes the runs under faults, heals everything, and gives all that the checks need. `stallMs` bounds every wait. */
export function storm({ seed, runs, bin, folder, faultNames, stallMs }) {
  return Cleanup.guard(async (cleanup) => {
    // However this process ends, the others must not outlive it.
    const abort = (cause) => {
      console.error(cause, `\nThe logs are in ${folder}.`);
      void cleanup.stop().finally(() => process.exit(1));
    };
    const endings = ['SIGINT', 'SIGTERM', 'unhandledRejection'];
    for (const ending of endings) process.on(ending, abort);
    cleanup.add(() => endings.map((ending) => process.off(ending, abort)));
    const dice = diceOf(seed);
    const [vendor, launches] = [await startVendor(dice), launchesOf(dice, runs)];
    const machines = await startMachines({ bin, folder, vendor, dice, cleanup });
    const tokenOf = async (name) => (await machines.command('tokens', 'create', name, '--role', 'admin')).token;
    const people = new People(machines, vendor, dice, await Promise.all(['first', 'second'].map(tokenOf)));
    const faults = new Faults(machines, dice, faultNames);
    const underway = [];
    revokeAsPlanned(vendor, launches, (name) => underway.push(people.revoke(name)));

    const state = { open: 0, isOver: false };
    const attending = (async () => {
      for (; !state.isOver; await setTimeout(ROUND_MS)) state.open = await people.round();
    })();
    /** False if nothing has reached the vendor for too long. */
    const until = async (isTrue) => {
      for (const since = Date.now(); !(await isTrue()); await Promise.race([setTimeout(ROUND_MS), attending]))
        if (Date.now() - Math.max(since, vendor.ledger.at(-1)?.at ?? 0) > stallMs) return false;
      return true;
    };

    const batch = Math.min(RUNS_PER_FAULT, Math.ceil(runs / FAULT_NAMES.length));
    for (let next = 0; next < runs && (await until(() => state.open < OPEN_RUNS)); next += batch) {
      const { strike, pid } = await faults.next();
      underway.push(...launches.slice(next, next + batch).map((launch) => people.launch(launch)));
      await nextWrite(vendor, pid);
      strike();
      await setTimeout(dice.between(1000, 4000, 'pause', next));
    }
    await Promise.all([faults.healed(), ...underway]);
    const isQuiet = async () => {
      const [{ left }] = await query(
        machines.database,
        `select (select count(*) from outbox) + (select count(*) from runs where ended_at is null)
           + (select count(*) from writes where status in ('unknown', 'calling', 'retrying')) as left`,
      );
      return Number(left) + vendor.open === 0;
    };
    await until(isQuiet);
    state.isOver = true;
    await Promise.all([attending, ...underway]);
    await people.leave();

    const record = {
      launches,
      people,
      ledger: vendor.ledger,
      faults: faults.log,
      died: machines.died,
      lostCommits: machines.loser.lost,
      ...(await readBack(machines, people)),
    };
    await cleanup.stop();
    return record;
  });
}

function revokeAsPlanned(vendor, launches, revoke) {
  const left = new Map(launches.map(({ name, revokeAt }) => [name, revokeAt]));
  vendor.on('request', ({ ref }) => {
    const name = treeOf(ref);
    if (left.set(name, left.get(name) - 1).get(name) === 0) revoke(name);
  });
}

/** So that a fault strikes while a write is out. */
async function nextWrite(vendor, pid) {
  try {
    for await (const [{ tool }, from] of on(vendor, 'request', { signal: AbortSignal.timeout(5000) }))
      if (!READS.includes(tool) && (!pid || from === pid)) return;
  } catch {
    // An earlier fault still holds everything up.
  }
}

async function readBack(machines, people) {
  const writes = [];
  for (let after = ''; after !== null;) {
    const page = await people
      .ask((client) => client.writes.list({ after, limit: 500 }))
      .catch(() => ({ operations: [], next: null }));
    writes.push(...page.operations);
    after = page.next;
  }
  await machines.stopSlots();
  const rows = await query(machines.database, 'select body from events order by run_id, seq');
  return {
    writes,
    events: rows.map(({ body }) => JSON.parse(body)),
    ids: new Map(await Promise.all([...people.runs].map(async ([name, id]) => [name, await id]))),
    verified: await machines.command('verify'),
    replayed: await machines.command('replay', '--all', ...CONFIG).catch(() => ({ runs: [] })),
  };
}
