import { type AdminData, type AdminEvent, adminEvent } from '../../core/schemas/admin-events.js';
import { EVENT_VERSION } from '../../core/schemas/event.js';
import type { Actor } from '../../core/schemas/fields.js';
import { openEvent, sealLink } from './chain.js';
import type { Journal } from './journal.js';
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
  const { keyring, now, changes } = transaction;
  const runId = adminChain(tenant);
  const head = changes.admin.findLast((row) => row.run_id === runId) ?? (await transaction.storedHead(runId));
  if (head) openEvent(keyring, head, head.seq);
  const place = { seq: (head?.seq ?? 0) + 1, prev: head?.hash ?? null, time: new Date(now).toISOString() };
  changes.admin.push(
    sealLink(keyring, adminEvent.parse({ v: EVENT_VERSION, tenant, runId, actor, type, data, ...place })),
  );
}

export function recordAdmin<T extends AdminEvent['type']>(
  journal: Journal,
  tenant: string,
  actor: Actor,
  type: T,
  data: AdminData<T>,
): Promise<void> {
  return journal.transact({ runs: [], locks: [adminChain(tenant)] }, (transaction) =>
    appendAdmin(transaction, tenant, actor, type, data),
  );
}
