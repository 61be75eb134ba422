import { usd } from '../definitions/limits.js';
import { check } from '../definitions/schema.js';
import type { AnyTool, RunInfo } from '../definitions/tool.js';
import type { Cost, Rate, TokenUsage } from '../schemas/fields.js';
import { toNanoUsd } from './budget.js';

/** A model's rate for a prompt of so many tokens, since long prompts can cost more. Nothing if it has no price. */
export type Tariff = (inputTokens: number) => Rate | undefined;

/** The most tokens that a call can use. */
export interface Bound {
  inputTokens: number;
  outputTokens: number;
}

/** Both counts of a provider include their cached and reasoning tokens, so those are not added again. */
export function costOf(usage: TokenUsage, tariff: Tariff): { cost: Cost; rate?: Rate } {
  const { inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens } = usage;
  const rate = tariff(inputTokens);
  const tokens = inputTokens + outputTokens;
  if (!rate) return { cost: { tokens, nanoUsd: null } };
  const fresh = Math.max(0, inputTokens - cacheReadTokens - cacheWriteTokens);
  const nanoUsd = price(
    [fresh, rate.input],
    [cacheReadTokens, rate.cacheRead],
    [cacheWriteTokens, rate.cacheWrite],
    [outputTokens, rate.output],
  );
  return { cost: { tokens, nanoUsd }, rate };
}

/** As if every input token had the dearest of its rates. */
export function costAtMost({ inputTokens, outputTokens }: Bound, tariff: Tariff): { cost: Cost; rate?: Rate } {
  const rate = tariff(inputTokens);
  const nanoUsd = rate
    ? price([inputTokens, Math.max(rate.input, rate.cacheRead, rate.cacheWrite)], [outputTokens, rate.output])
    : null;
  return { cost: { tokens: inputTokens + outputTokens, nanoUsd }, rate };
}

export function overrunOf(cost: Cost, reserved: Cost): Cost | undefined {
  const tokens = Math.max(0, cost.tokens - reserved.tokens);
  const nanoUsd = cost.nanoUsd === null ? null : Math.max(0, cost.nanoUsd - (reserved.nanoUsd ?? 0));
  return tokens || nanoUsd ? { tokens, nanoUsd } : undefined;
}

function price(...items: [tokens: number, perMillion: number][]): number {
  const total = items.reduce((sum, [tokens, perMillion]) => sum + BigInt(tokens) * BigInt(perMillion), 0n);
  return Math.min(Number((total + 999_999n) / 1_000_000n), Number.MAX_SAFE_INTEGER);
}

/** Throws if the operator's function does, or gives no price. */
export function priceOf({ usd: price = 0 }: AnyTool, args: unknown, run: RunInfo): number {
  if (price === 0) return 0;
  return toNanoUsd(check(usd, typeof price === 'function' ? price(args, run) : price, 'Its price'));
}
