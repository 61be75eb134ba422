import { type Account, accountOf, TENANT, withSettings } from '../../core/decisions/budget.js';
import { type SharedLimits, tenantLimits } from '../../core/definitions/limits.js';
import type { Budget } from '../../core/schemas/fields.js';
import { addTo, emptyMeter, shared } from '../../core/state/charges.js';
import type { RunState } from '../../core/state/run.js';
import type { Transaction } from '../journal/transaction.js';

/** The queue of the runs that a tenant's budget has paused. */
export const pausedByTenant = (tenant: string): string => `paused:${tenant}`;

/** The limits that a person has raised for one day. */
export const raisedFor = (tenant: string, now: number): string => `budget:${shared.day(tenant, now)}`;

export async function runAccount({ shared: state, now }: Transaction, run: RunState): Promise<Account> {
  return accountOf(run, run.children.size > 0 ? await state.meter(shared.tree(run.id)) : emptyMeter, now);
}

/** Today's, if the tenant has a budget. The transaction must hold the tenant's lock. */
export async function tenantAccount(
  { shared: state, now }: Transaction,
  limits: SharedLimits,
  tenant: string,
): Promise<Account | undefined> {
  const settings = tenantLimits(limits, tenant)?.dailyBudget;
  if (!settings) return undefined;
  const budget = { ...withSettings({}, settings), ...(await state.get<Budget>(raisedFor(tenant, now))) };
  // Reservations are kept apart from the day, since a call can be out at midnight.
  const meter = addTo(await state.meter(shared.day(tenant, now)), await state.meter(shared.tenant(tenant)));
  return { owner: TENANT, queue: shared.tenant(tenant), budget, meter };
}
