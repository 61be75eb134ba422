import type { BudgetSettings } from '../definitions/agent.js';
import { toMs } from '../duration.js';
import { formatMs } from '../format.js';
import type { Budget, DataOf } from '../schemas/events.js';
import { activeMs, type RunState } from '../state/run.js';

export const defaultBudget: Budget = { steps: 1000, timeMs: 24 * 3_600_000 };

export type Shortfall = Omit<DataOf<'budget.reached'>, 'next'>;

export function withSettings(budget: Budget, settings: BudgetSettings = {}): Budget {
  return {
    steps: settings.steps ?? budget.steps,
    timeMs: settings.time === undefined ? budget.timeMs : toMs(settings.time),
  };
}

/** The first limit that leaves no room for a call. A retry needs no new step. */
export function shortfall(run: RunState, budget: Budget, steps: 0 | 1, now: number): Shortfall | undefined {
  const needs: Shortfall[] = [
    { limit: 'steps', allowed: budget.steps, spent: run.usage.steps, needed: steps },
    { limit: 'time', allowed: budget.timeMs, spent: activeMs(run, now), needed: 1 },
  ];
  return needs.find(({ allowed, spent, needed }) => needed > 0 && spent + needed > allowed);
}

export function describeShortfall({ limit, allowed, spent, needed }: Shortfall): string {
  if (limit === 'time') return `The time budget is ${formatMs(allowed)}, and ${formatMs(spent)} is spent.`;
  return `The ${limit} budget is ${allowed}: ${spent} are spent, and the next call needs ${needed}.`;
}
