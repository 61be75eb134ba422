import { z } from 'zod';
import { link } from './event.js';
import { text } from './fields.js';

function event<T extends string, D extends z.ZodRawShape>(type: T, data: D) {
  return z.strictObject({ ...link, type: z.literal(type), data: z.strictObject(data) });
}

/** An event of a tenant's own chain, whose `runId` is `tenant:` and its name. */
export const adminEvent = z.discriminatedUnion('type', [
  // `credential` is null for all of them.
  event('credential.locked', { credential: text.nullable() }),
  event('credential.unlocked', { credential: text.nullable() }),
]);

export type AdminEvent = z.infer<typeof adminEvent>;
export type AdminData<T extends AdminEvent['type']> = Extract<AdminEvent, { type: T }>['data'];
