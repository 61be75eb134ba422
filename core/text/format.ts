import type { TokenUsage } from '../schemas/fields.js';

const UNITS = [
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['m', 60_000],
  ['s', 1000],
] as const;

export function formatMs(ms: number): string {
  const [unit, size] = UNITS.find(([, size]) => ms >= size) ?? ['ms', 1];
  return `${Math.round((10 * ms) / size) / 10}${unit}`;
}

export function formatUsd(usd: number): string {
  return `$${usd.toFixed(6).replace(/0{1,4}$/, '')}`;
}

export function formatTokens({ inputTokens, outputTokens, cacheReadTokens }: TokenUsage): string {
  return `${inputTokens}${cacheReadTokens > 0 ? ` (${cacheReadTokens} cached)` : ''} → ${outputTokens} tokens`;
}

export function formatMb(bytes: number): string {
  return `${bytes / 2 ** 20} MB`;
}

export function count(number: number, noun: string): string {
  return `${number} ${noun}${number === 1 ? '' : 's'}`;
}

export function formatPercent(share: number): string {
  return `${Math.round(share * 100)}%`;
}

/** Sorts `3.10` after `3.9`. */
export function byStep(a: { step: string }, b: { step: string }): number {
  return a.step.localeCompare(b.step, 'en', { numeric: true });
}
