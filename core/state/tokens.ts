import type { TokenUsage } from '../schemas/fields.js';

export const NO_TOKENS: Readonly<TokenUsage> = {
  inputTokens: 0,
  outputTokens: 0,
  cacheReadTokens: 0,
  cacheWriteTokens: 0,
  reasoningTokens: 0,
};

export function addTokens(sum: TokenUsage, more: TokenUsage | undefined): void {
  for (const [kind, tokens] of Object.entries(more ?? {})) sum[kind as keyof TokenUsage] += tokens;
}
