import { Webhook as Signer } from 'standardwebhooks';
import type { TelemetrySettings, Webhook } from '../../core/definitions/telemetry.js';
import { toMs } from '../../core/duration.js';
import { messageOf } from '../../core/errors.js';
import type { JournalEvent } from '../../core/schemas/events.js';
import type { RunState } from '../../core/state/run.js';
import type { Errand } from '../../trail/coordination/outbox.js';
import { recordAdmin } from '../../trail/journal/admin-chain.js';
import type { Journal } from '../../trail/journal/journal.js';
import { RUNTIME } from '../../trail/journal/run-writer.js';
import { notificationsOf, standingOf } from './notifications.js';

type Delivery = Extract<Errand, { kind: 'webhook' }>;

const TIMEOUT_MS = 4000;
const REST_MS = 10_000;
const GIVE_UP_AFTER = '3d';

export function webhookErrands(webhooks: Webhook[], run: RunState, event: JournalEvent): Delivery[] {
  const hooks = webhooks.filter((hook) => hears(hook, event.tenant));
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

export class Webhooks {
  /** Until when each receiver that has timed out is not tried, or its backlog would hold up the others. */
  private readonly resting = new Map<string, number>();

  constructor(
    private readonly journal: Journal,
    private readonly settings: TelemetrySettings,
  ) {}

  /** Throws to be tried again. False means not yet. */
  async deliver(delivery: Delivery): Promise<boolean> {
    const { name, at, notification } = delivery;
    const hook = this.settings.webhooks?.find((one) => one.name === name);
    if (hook && !hears(hook, notification.data.tenant)) return true;
    const standing = await this.journal.read(notification.data.runId, (run) => standingOf(run, notification));
    if (standing !== 'due') return standing === 'over';
    try {
      if (!hook) throw new Error('It is no longer in the config');
      await this.send(hook, delivery);
    } catch (error) {
      // Its URL may hold a secret.
      if (Date.now() < at + toMs(hook?.giveUpAfter ?? GIVE_UP_AFTER))
        throw new Error(`The webhook ${name} failed: ${messageOf(error).replaceAll(hook?.url ?? '\0', '…')}`);
      await this.abandon(delivery);
    }
    return true;
  }

  private async send({ name, url, secret }: Webhook, { id, notification }: Delivery): Promise<void> {
    if (performance.now() < (this.resting.get(name) ?? 0)) throw new Error('It has just timed out');
    const { type, data } = notification;
    const page = type === 'run.ended' ? `runs/${data.runId}` : `inbox?run=${data.runId}`;
    const link = this.settings.url && `${this.settings.url.replace(/\/$/, '')}/#/${page}`;
    const [body, now] = [JSON.stringify({ ...notification, data: { ...data, link } }), new Date()];
    const headers = {
      'content-type': 'application/json',
      'webhook-id': id,
      'webhook-timestamp': String(Math.floor(now.getTime() / 1000)),
      'webhook-signature': new Signer(secret).sign(id, now, body),
    };
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    const response = await fetch(url, { method: 'POST', headers, body, redirect: 'manual', signal }).finally(() => {
      if (signal.aborted) this.resting.set(name, performance.now() + REST_MS);
    });
    await response.body?.cancel();
    if (!response.ok) throw new Error(`It answered ${response.status}`);
  }

  private async abandon({ name, id, notification }: Delivery): Promise<void> {
    const { tenant, runId } = notification.data;
    await recordAdmin(this.journal, tenant, RUNTIME, 'webhook.abandoned', { name, id, run: runId });
    const key = abandonedName(tenant);
    await this.journal.transact({ runs: [], locks: [key] }, async ({ shared, now }) => {
      shared.set(key, [...((await shared.get<number[]>(key)) ?? []).slice(-99), now]);
    });
  }
}

function hears({ tenants }: Webhook, tenant: string): boolean {
  return tenants?.includes(tenant) ?? true;
}

/** Under this name are the times at which a tenant's latest webhooks were given up. */
export const abandonedName = (tenant: string): string => `abandoned:${tenant}`;
