import type { JournalEvent } from '../schemas/events.js';
import type { Amounts } from '../schemas/fields.js';
import { type Call, callOf, type RunState } from './run.js';

/** What is spent, and what open calls hold. */
export interface Meter extends Amounts {
  /** The calls that `nanoUsd` leaves out. */
  unpriced: number;
  open: number;
  heldTokens: number;
  heldNanoUsd: number;
}

export const emptyMeter: Readonly<Meter> = {
  steps: 0,
  tokens: 0,
  nanoUsd: 0,
  timeMs: 0,
  errors: 0,
  unpriced: 0,
  open: 0,
  heldTokens: 0,
  heldNanoUsd: 0,
};

export function addTo<T extends Partial<Meter>>(total: T, change: Partial<Meter>): T {
  for (const key in change) {
    const field = key as keyof Meter;
    total[field] = (total[field] ?? 0) + (change[field] ?? 0);
  }
  return total;
}

/** The names of what runs share. Each is also the name of its lock, and of the queue of those who wait for it. */
export const shared = {
  tree: (runId: string): string => `tree:${runId}`,
  tenant: (tenant: string): string => `tenant:${tenant}`,
  day: (tenant: string, time: number): string => `tenant:${tenant}:${new Date(time).toISOString().slice(0, 10)}`,
  credential: (key: string): string => `credential:${key}`,
  target: (digest: string): string => `target:${digest}`,
  write: (operationId: string): string => `write:${operationId}`,
};

/** What an event that has been applied to `run` spends. Time is not here: the clock spends that. */
export function spentBy(run: RunState, event: JournalEvent): Partial<Meter> {
  const opens = 'step' in event.data && run.operations.get(event.data.operationId)?.seq === event.seq;
  const spent: Partial<Amounts> = opens ? { steps: 1 } : {};
  if (event.type === 'call.denied' && ['schema', 'unknown_tool'].includes(event.data.reason)) spent.errors = 1;
  if (event.type !== 'call.finished') return spent;
  const { cost, error, outage } = event.data;
  return {
    tokens: cost.tokens,
    nanoUsd: cost.nanoUsd ?? 0,
    unpriced: Number(cost.nanoUsd === null),
    errors: Number(error !== undefined && !outage),
  };
}

/** Whether others may be waiting for the call to end, or nobody but its own server would see to that. */
export function isHolder({ prepared: { effect, metered, credential, ask } }: Call): boolean {
  return effect !== 'read' || metered || credential?.capped === true || ask !== undefined;
}

export function heldBy({ prepared: { reserved } }: Call, sign: 1 | -1): Partial<Meter> {
  return { open: sign, heldTokens: sign * reserved.tokens, heldNanoUsd: sign * (reserved.nanoUsd ?? 0) };
}

/** How an event moves the meters that its run shares with others: its ancestors', tenant's, credential's and target's. */
export function sharedCharges(run: RunState, event: JournalEvent): [account: string, change: Partial<Meter>][] {
  const { ancestors } = run.start.data;
  const call = event.type === 'call.prepared' || event.type === 'call.finished' ? callOf(run, event.data) : undefined;
  const { metered, credential, mutates } = call?.prepared ?? {};
  if (ancestors.length === 0 && !metered && !credential?.capped && !mutates) return [];
  const spent = spentBy(run, event);
  const held = call ? heldBy(call, event.type === 'call.prepared' ? 1 : -1) : {};
  const charges = ancestors.map((id): [string, Partial<Meter>] => [shared.tree(id), { ...spent, ...held }]);
  if (credential?.capped) charges.push([shared.credential(credential.key), held]);
  if (mutates) charges.push([shared.target(mutates), held]);
  if (call?.prepared.metered) {
    const today =
      event.type === 'call.finished'
        ? { ...spent, timeMs: event.data.durationMs }
        : { steps: Number(call.prepared.attempt === 1) };
    charges.push([shared.tenant(event.tenant), held], [shared.day(event.tenant, Date.parse(event.time)), today]);
  }
  return charges;
}
