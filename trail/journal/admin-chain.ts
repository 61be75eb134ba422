import { type AdminData, type AdminEvent, adminEvent } from '../../core/schemas/admin-events.js';
import { EVENT_VERSION } from '../../core/schemas/event.js';
import type { Actor } from '../../core/schemas/fields.js';
import { openEvent, sealLink } from './chain.js';
import type { Transaction } from './transaction.js';

/** The id of a tenant's own chain, and the name of the lock that whoever appends to it holds. */
export const adminChain = (tenant: string): string => `tenant:${tenant}`;
export const isAdminChain = (id: string): boolean => id.startsWith('tenant:');

export async function appendAdmin<T extends AdminEvent['type']>(
  transaction: Transaction,
  tenant: string,
  actor: Actor,
  type: T,
  data: AdminData<T>,
): Promise<void> {
  const { keyring, now } = transaction;
  const runId = adminChain(tenant);
  const sql = await transaction.query();
  const head = await sql
    .selectFrom('events')
    .selectAll()
    .where('run_id', '=', runId)
    .orderBy('seq', 'desc')
    .limit(1)
    .executeTakeFirst();
  if (head) openEvent(keyring, head, head.seq);
  const place = { seq: (head?.seq ?? 0) + 1, prev: head?.hash ?? null, time: new Date(now).toISOString() };
  const event = adminEvent.parse({ v: EVENT_VERSION, tenant, runId, ...place, actor, type, data });
  transaction.changes.admin.push(sealLink(keyring, event));
}
