import { setTimeout } from 'node:timers/promises';
import { refuseWrites } from './journal-faults.js';

/** Each strikes at once, and resolves when it is healed. Those with one `target` take turns. */
const FAULTS = {
  'kill a worker': { target: 'workers', strike: (slot) => slot.process.kill().then(slot.start) },
  'freeze a worker': {
    target: 'workers',
    async strike({ process: { child } }, ms) {
      child.kill('SIGSTOP');
      await setTimeout(3 * ms);
      child.kill('SIGCONT');
    },
  },
  // A drain is no fault, and excuses no unknown.
  'drain a worker': { target: 'workers', strike: (slot) => slot.process.kill('SIGTERM').then(slot.start) },
  'kill a server': { target: 'servers', strike: (slot) => slot.process.kill().then(slot.start) },
  'drain a server': { target: 'servers', strike: (slot) => slot.process.kill('SIGTERM').then(slot.start) },
  'kill Temporal': {
    target: 'temporal',
    strike: (machines, ms) =>
      machines.temporal
        .stop()
        .then(() => setTimeout(ms))
        .then(machines.startTemporal),
  },
  'kill PostgreSQL': {
    target: 'postgres',
    strike: ({ postgres }, ms) =>
      postgres
        .crash()
        .then(() => setTimeout(2 * ms))
        .then(postgres.start),
  },
  'refuse journal writes': {
    target: 'postgres',
    strike: ({ database }, ms) =>
      refuseWrites(database, true)
        .then(() => setTimeout(ms))
        .then(() => refuseWrites(database, false)),
  },
  'lose commits': {
    target: 'postgres',
    async strike({ loser }, ms) {
      loser.losing = true;
      await setTimeout(ms);
      loser.losing = false;
    },
  },
};

export const FAULT_NAMES = Object.keys(FAULTS);

/** Deals faults from a shuffled deck, so that every kind comes up before any does twice. They overlap. */
export class Faults {
  log = [];
  healing = new Map();

  constructor(machines, dice, names) {
    Object.assign(this, { machines, dice, names });
  }

  /** Waits until the next one's target has healed, and gives what strikes it, and the id of a worker that it is for. */
  async next() {
    const { machines, dice, names } = this;
    const number = this.log.length;
    const round = Math.floor(number / names.length);
    const name = names.toSorted((a, b) => dice.roll(round, a) - dice.roll(round, b))[number % names.length];
    const { target, strike } = FAULTS[name];
    const slot = Array.isArray(machines[target]) ? dice.pick(machines[target], 'victim', number) : undefined;
    await this.healing.get(slot ?? target);
    const strikeNow = () => {
      const fault = { name, from: Date.now(), leaseId: slot?.ready.leaseId };
      this.log.push(fault);
      const healing = strike(slot ?? machines, dice.between(500, 3500, 'length', number));
      this.healing.set(
        slot ?? target,
        healing.then(() => Object.assign(fault, { to: Date.now() })),
      );
    };
    return { strike: strikeNow, pid: target === 'workers' ? slot.process.child.pid : undefined };
  }

  healed() {
    return Promise.all(this.healing.values());
  }
}
