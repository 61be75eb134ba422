import { Webhook as Signer } from 'standardwebhooks';
import type { TelemetrySettings, Webhook } from '../../core/definitions/telemetry.js';
import { toMs } from '../../core/duration.js';
import { messageOf } from '../../core/errors.js';
import type { JournalEvent } from '../../core/schemas/events.js';
import type { Notification } from '../../core/schemas/overview.js';
import type { RunState } from '../../core/state/run.js';
import type { Errand } from '../../trail/coordination/outbox.js';
import { recordAdmin } from '../../trail/journal/admin-chain.js';
import { RUNTIME } from '../../trail/journal/run-writer.js';
import type { Trail } from '../../trail/trail.js';

type Delivery = Extract<Errand, { kind: 'webhook' }>;

const TIMEOUT_MS = 4000;
const GIVE_UP_AFTER = '3d';
const REMINDER_MS = 3_600_000;

export function webhookErrands(webhooks: Webhook[], run: RunState, event: JournalEvent): Delivery[] {
  const hooks = webhooks.filter(({ tenants }) => tenants?.includes(event.tenant) ?? true);
  return (hooks.length > 0 ? notificationsOf(run, event) : []).flatMap((notification, index) =>
    hooks.map(
      ({ name }): Delivery => ({
        kind: 'webhook',
        name,
        // After a restore, another event can have the same place.
        id: `msg_${run.id}_${event.seq}_${Date.parse(event.time)}_${index}`,
        at: Date.parse(notification.timestamp),
        notification,
      }),
    ),
  );
}

function notificationsOf(run: RunState, event: JournalEvent): Notification[] {
  const one = (
    type: Notification['type'],
    data: Partial<Notification['data']>,
    timestamp = event.time,
  ): Notification => ({
    type,
    timestamp,
    data: { tenant: event.tenant, runId: run.id, agent: run.start.data.agent, ...data },
  });
  switch (event.type) {
    case 'approval.requested': {
      const { approvalId, expiresAt } = event.data;
      const left = Math.min(REMINDER_MS, (Date.parse(expiresAt) - Date.parse(event.time)) / 4);
      return [
        one('run.needs_person', { reason: 'approval', approvalId, expiresAt }),
        one('approval.expiring', { approvalId, expiresAt }, new Date(Date.parse(expiresAt) - left).toISOString()),
      ];
    }
    case 'call.finished':
      return event.data.reaction === 'settle'
        ? [one('run.needs_person', { reason: 'settlement', operationId: event.data.operationId })]
        : [];
    case 'budget.reached':
      return [one('run.needs_person', { reason: 'budget' })];
    case 'breaker.tripped':
    case 'gaps.blocked':
    case 'journal.diverged':
    case 'run.restored':
      return [one('run.needs_person', { reason: 'breaker' })];
    default:
      return event.seq === run.end?.event.seq && run.start.data.ancestors.length === 0
        ? [one('run.ended', { status: run.end.status })]
        : [];
  }
}

/** Throws to be tried again. `url` is where the console is. */
export async function deliverWebhook(
  { journal }: Trail,
  { webhooks = [], url }: TelemetrySettings,
  { name, id, at, notification }: Delivery,
): Promise<boolean> {
  const { tenant, runId, approvalId, operationId } = notification.data;
  const isOver = await journal.read(runId, (run) =>
    notification.type === 'approval.expiring'
      ? run.approvals.get(approvalId ?? '')?.status !== 'pending'
      : operationId !== undefined && run.operations.get(operationId)?.status !== 'unknown',
  );
  if (isOver) return true;
  const hook = webhooks.find((one) => one.name === name);
  try {
    if (!hook) throw new Error('It is no longer in the config');
    const link =
      url &&
      `${url.replace(/\/$/, '')}/#/${notification.type === 'run.ended' ? `runs/${runId}` : `inbox?run=${runId}`}`;
    const [body, now] = [JSON.stringify({ ...notification, data: { ...notification.data, link } }), new Date()];
    const headers = {
      'content-type': 'application/json',
      'webhook-id': id,
      'webhook-timestamp': String(Math.floor(now.getTime() / 1000)),
      'webhook-signature': new Signer(hook.secret).sign(id, now, body),
    };
    const response = await fetch(hook.url, {
      method: 'POST',
      headers,
      body,
      redirect: 'manual',
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    await response.body?.cancel();
    if (!response.ok) throw new Error(`It answered ${response.status}`);
  } catch (error) {
    // Its URL may hold a secret.
    if (Date.now() < at + toMs(hook?.giveUpAfter ?? GIVE_UP_AFTER))
      throw new Error(`The webhook ${name} failed: ${messageOf(error).replaceAll(hook?.url ?? '\0', '…')}`);
    await recordAdmin(journal, tenant, RUNTIME, 'webhook.abandoned', { name, id, run: runId });
    await journal.transact({ runs: [], locks: [abandonedName(tenant)] }, async ({ shared, now }) => {
      shared.set(abandonedName(tenant), [
        ...((await shared.get<number[]>(abandonedName(tenant))) ?? []).slice(-99),
        now,
      ]);
    });
  }
  return true;
}

/** Under this name are the times at which a tenant's latest webhooks were given up. */
export const abandonedName = (tenant: string): string => `abandoned:${tenant}`;
