import { LRUCache } from 'lru-cache';
import { LedgerunError } from '../../core/errors.js';

const MINUTE_MS = 60_000;
const DEFAULT_PER_MINUTE = 120_000;

/** How many requests one caller may make of this server in a minute, so that a loop gone wrong leaves room for others. */
export class RateLimit {
  private readonly counts = new LRUCache<string, { count: number }>({ max: 100_000, ttl: MINUTE_MS });

  constructor(private readonly perMinute = DEFAULT_PER_MINUTE) {}

  count(caller: string): void {
    const seen = this.counts.get(caller);
    if (!seen) return void this.counts.set(caller, { count: 1 });
    if (++seen.count <= this.perMinute) return;
    const seconds = Math.ceil(this.counts.getRemainingTTL(caller) / 1000);
    const message = `More than ${this.perMinute} requests in a minute. Wait ${seconds} s, or raise the config's \`requestsPerMinute\`.`;
    throw Object.assign(new LedgerunError('rate_limited', message), { retryAfter: seconds });
  }
}
