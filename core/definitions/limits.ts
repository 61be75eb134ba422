import { z } from 'zod';
import { duration } from '../duration.js';
import { label, name } from './schema.js';

// A million dollars is 10^15 of our units, which leaves room for sums that stay exact.
export const usd = z.number().nonnegative().max(1_000_000);

export const budgetSettings = z.strictObject({
  steps: z.int().nonnegative().optional(),
  tokens: z.int().nonnegative().optional(),
  usd: usd.optional(),
  time: duration.optional(),
  errors: z.int().nonnegative().optional(),
});

const repeats = z.union([z.int().min(2), z.literal(false)], 'must be a number from 2 up, or false').optional();
export const breakerSettings = z.strictObject({ sameError: repeats, sameResult: repeats });

const concurrency = z.int().positive().optional();

export const sharedLimits = {
  /** By tenant. `'*'` is for each tenant that is not named. */
  tenants: z
    .record(z.union([name, z.literal('*')]), z.strictObject({ dailyBudget: budgetSettings.optional(), concurrency }))
    .optional(),
  /** By external principal. */
  accounts: z.record(label, z.strictObject({ concurrency })).optional(),
  /** Dollars for a million tokens, by `provider/model` or `model`. They override the built-in prices. */
  prices: z
    .record(
      z.string(),
      z.strictObject({ input: usd, output: usd, cacheRead: usd.optional(), cacheWrite: usd.optional() }),
    )
    .optional(),
};

export type BudgetSettings = z.infer<typeof budgetSettings>;
export type BreakerSettings = z.infer<typeof breakerSettings>;
export type SharedLimits = z.infer<z.ZodObject<typeof sharedLimits>>;

export function tenantLimits(
  { tenants = {} }: SharedLimits,
  tenant: string,
): NonNullable<SharedLimits['tenants']>[string] | undefined {
  return Object.hasOwn(tenants, tenant) ? tenants[tenant] : tenants['*'];
}
