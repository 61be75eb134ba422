import type { BudgetSettings } from '../definitions/limits.js';
import { toMs } from '../duration.js';
import type { DataOf } from '../schemas/events.js';
import type { Amounts, Budget, BudgetLimit } from '../schemas/fields.js';
import { addTo, emptyMeter, heldBy, type Meter, shared } from '../state/charges.js';
import { activeMs, openCalls, type RunState } from '../state/run.js';
import { formatMs, formatUsd } from '../text/format.js';

export const defaultBudget: Budget = { steps: 1000, tokens: 100_000_000, timeMs: 24 * 3_600_000, errors: 100 };

/** The owner of an account that is no run's. */
export const TENANT = 'tenant';

/** A budget, with what has been spent and is held against it. */
export interface Account {
  owner: string;
  /** Where calls wait for open reservations. */
  queue: string;
  budget: Budget;
  meter: Meter;
}

export type Shortfall = Omit<DataOf<'budget.reached'>, 'next'>;

const FIELDS: Record<BudgetLimit, keyof Amounts> = {
  steps: 'steps',
  tokens: 'tokens',
  usd: 'nanoUsd',
  time: 'timeMs',
  errors: 'errors',
};
const LIMITS = Object.keys(FIELDS) as BudgetLimit[];
const DAY_MS = 86_400_000;

export function toNanoUsd(usd: number): number {
  return Math.round(usd * 1e9);
}

export function withSettings(budget: Budget, { steps, tokens, usd, time, errors }: BudgetSettings = {}): Budget {
  const given = { steps, tokens, errors, nanoUsd: usd && toNanoUsd(usd), timeMs: time && toMs(time) };
  return { ...budget, ...Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined)) };
}

/** The limits that are higher in `after`. */
export function raised(before: Budget, after: Budget): BudgetLimit[] {
  return LIMITS.filter((limit) => (after[FIELDS[limit]] ?? Infinity) > (before[FIELDS[limit]] ?? Infinity));
}

/** A run's account. `below` is what its descendants have spent and hold. Its time is its own clock's. */
export function accountOf(run: RunState, below: Meter, now: number): Account {
  const { steps, tokens, nanoUsd, errors, unpriced } = run.usage;
  const meter = addTo({ ...emptyMeter, steps, tokens, nanoUsd, errors, unpriced, timeMs: activeMs(run, now) }, below);
  for (const call of openCalls(run)) addTo(meter, heldBy(call, 1));
  return { owner: run.id, queue: shared.tree(run.id), budget: run.budget, meter };
}

export function spentOf({ steps, tokens, nanoUsd, timeMs, errors, unpriced }: Meter): Amounts & { unpriced: number } {
  return { steps, tokens, nanoUsd, timeMs, errors, unpriced };
}

/** The first limit that leaves no room for `need`. `held` says that open calls hold some, and may give it back. */
export function shortfall(
  { owner, budget, meter }: Account,
  need: Partial<Amounts>,
): (Shortfall & { held: boolean }) | undefined {
  for (const limit of LIMITS) {
    const field = FIELDS[limit];
    const [allowed, needed, spent] = [budget[field], need[field], meter[field]];
    const held = field === 'tokens' ? meter.heldTokens : field === 'nanoUsd' ? meter.heldNanoUsd : 0;
    if (allowed !== undefined && needed && spent + held + needed > allowed) {
      return { owner, limit, allowed, spent, needed, held: held > 0 };
    }
  }
  return undefined;
}

/** Whether an account still lacks what a run was paused for. */
export function stillShort(account: Account, { limit, needed }: Shortfall): Shortfall | undefined {
  return shortfall(
    { ...account, meter: { ...account.meter, heldTokens: 0, heldNanoUsd: 0 } },
    { [FIELDS[limit]]: needed },
  );
}

/** A tenant's day is UTC's. */
export function untilTomorrow(now: number): number {
  return DAY_MS - (now % DAY_MS);
}

export function describeShortfall({ owner, limit, allowed, spent, needed }: Shortfall, runId: string): string {
  const dollars = (nanoUsd: number): string => formatUsd(nanoUsd / 1e9);
  const format = limit === 'usd' ? dollars : limit === 'time' ? formatMs : String;
  const whose = owner === runId ? '' : owner === TENANT ? ' of the tenant for today' : ` of ${owner}`;
  const next =
    limit === 'time' || limit === 'errors'
      ? ''
      : `, and the next call needs ${limit === 'steps' ? '' : 'up to '}${format(needed)}`;
  return `The ${limit} budget${whose} is ${format(allowed)}. Spent: ${format(spent)}${next}.`;
}
