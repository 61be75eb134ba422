import type { Request } from '../core/protocol.js';

/** What a workflow has asked for so far. It is carried across a continue-as-new. */
export interface Counts {
  steps: number;
  messages: number;
  /** How often each request was made, by a short hash of it. */
  requests: Record<string, number>;
}

export class Tally {
  readonly counts: Counts;

  constructor(counts: Counts = { steps: 0, messages: 0, requests: {} }) {
    this.counts = { ...counts, requests: { ...counts.requests } };
  }

  next(request: Request): { step: string; occurrence: number } {
    const key = hashOf(request);
    const occurrence = (this.counts.requests[key] ?? 0) + 1;
    this.counts.requests[key] = occurrence;
    return { step: String(++this.counts.steps), occurrence };
  }

  nextMessage(): number {
    return this.counts.messages++;
  }
}

/** Two lanes of FNV-1a: the sandbox has no crypto. A collision only skips a number, since the gate sees all of a request. */
export function hashOf(request: Request): string {
  const text = JSON.stringify(request);
  let [a, b] = [0x811c9dc5, text.length];
  for (let index = 0; index < text.length; index++) {
    a = Math.imul(a ^ text.charCodeAt(index), 0x01000193);
    b = Math.imul(b ^ a, 0x01000193) ^ (b >>> 15);
  }
  return `${(a >>> 0).toString(36)}.${(b >>> 0).toString(36)}`;
}
