import { type Placement, placeStatus, retryAfterOf } from '../decisions/classify.js';

export type HeaderMap = Record<string, string>;

/** GitHub asks for this much where it names no time. */
const SECONDARY_LIMIT_MS = 60_000;

/** Where a vendor's answer falls in the outcome table. Nothing, if it is a success. */
export function placeAnswer(
  { status, headers, text }: { status: number; headers: HeaderMap; text: string },
  now: number,
): Placement | undefined {
  if (status < 300 || status === 304) return undefined;
  // Only these two ask for the same request elsewhere. The others also follow a write that was made.
  if (status === 307 || status === 308) return { ending: 'rejected', category: 'redirect', status };
  if (status < 400) return { ending: 'perhaps-executed', category: 'redirect', status, final: true };

  const retryAfterMs = retryAfterOf(headers, now) ?? limitedFor(status, headers, text, now);
  const isLimit = status === 403 && retryAfterMs !== undefined;
  const placement: Placement = { ...placeStatus(isLimit ? 429 : status), status, retryAfterMs };
  // OpenAI's 429 for an account without credit, which no wait will mend.
  if (status === 429 && text.includes('insufficient_quota')) return { ...placement, ending: 'rejected' };
  const advice = headers['stripe-should-retry'] ?? headers['x-should-retry'];
  if (advice === 'false') return { ...placement, final: true };
  return advice === 'true' && placement.ending === 'rejected' ? { ...placement, ending: 'not-executed' } : placement;
}

function limitedFor(status: number, headers: HeaderMap, text: string, now: number): number | undefined {
  if (status !== 403 && status !== 429) return undefined;
  const reset = headers['x-ratelimit-reset'] ?? '';
  if (headers['x-ratelimit-remaining'] === '0' && /^\d+$/.test(reset)) return Math.max(0, Number(reset) * 1000 - now);
  return /secondary rate limit/i.test(text) ? SECONDARY_LIMIT_MS : undefined;
}
