import { z } from 'zod';
import { link } from './event.js';
import { count, text, time } from './fields.js';

function event<T extends string, D extends z.ZodRawShape>(type: T, data: D) {
  return z.strictObject({ ...link, type: z.literal(type), data: z.strictObject(data) });
}

const list = z.array(text);
// `credential` is null for all of them, and `locked` is all that are locked afterwards.
const lock = { credential: text.nullable(), locked: list };
// `purpose` is what the caller gave as theirs.
const access = { tokenId: text.nullable(), purpose: text.nullable() };
const ofRun = { ...access, run: text, runPurpose: text.nullable() };

/** An event of a tenant's own chain, whose `runId` is `tenant:` and its name. */
export const adminEvent = z.discriminatedUnion('type', [
  event('credential.locked', lock),
  event('credential.unlocked', lock),
  event('token.created', {
    tokenId: text,
    holder: text,
    roles: list,
    purposes: list.optional(),
    tenants: list.optional(),
    expiresAt: time.nullable(),
  }),
  event('token.revoked', { tokenId: text }),
  event('keys.rotated', { keyId: text, signing: z.boolean() }),
  event('webhook.abandoned', { name: text, id: text, run: text }),
  event('store.restored', { backupAt: time.nullable(), paused: count }),
  event('content.read', ofRun),
  event('content.revealed', ofRun),
  event('run.exported', { ...ofRun, content: z.boolean() }),
  // `subject` is the keyed digest.
  event('erasure.requested', {
    ...access,
    run: text.optional(),
    subject: text.optional(),
    erased: count,
    blocked: count,
  }),
  // `skipped` counts the refusals of this caller since the last one that was journaled.
  event('request.refused', {
    ...access,
    method: text,
    route: text,
    id: text.optional(),
    status: count,
    skipped: count,
  }),
]);

export type AdminEvent = z.infer<typeof adminEvent>;
export type AdminData<T extends AdminEvent['type']> = Extract<AdminEvent, { type: T }>['data'];

export interface AdminPage {
  events: (AdminEvent & { hash: string })[];
  next: number | null;
}
