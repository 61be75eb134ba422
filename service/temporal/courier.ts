import { messageOf } from '../../core/errors.js';
import type { Log } from '../../core/log.js';
import { type Errand, isUrgent, type OutboxItem } from '../../trail/coordination/outbox.js';
import type { Trail } from '../../trail/trail.js';

/** How this process does each kind of errand. False means not yet. */
export type Couriers = {
  [Kind in Errand['kind']]?: (
    runId: string,
    errand: Extract<Errand, { kind: Kind }>,
    tries: number,
  ) => Promise<boolean>;
};

const CLAIMED_AT_ONCE = 16;

/** Does the outbox's errands: this process's own at once, and any that fall due. */
export class Courier {
  private readonly underway = new Map<string, Promise<void>>();
  private readonly unsubscribe: () => void;
  private stopped = false;

  constructor(
    private readonly trail: Trail,
    private readonly couriers: Couriers,
    private readonly log: Log,
  ) {
    this.unsubscribe = trail.journal.subscribe(({ outbox }) => {
      for (const item of outbox) if (isUrgent(item.errand)) void this.deliver(item);
    });
  }

  async deliverDue(): Promise<void> {
    const kinds = Object.keys(this.couriers) as Errand['kind'][];
    while (!this.stopped) {
      const items = await this.trail.outbox.claim(kinds, CLAIMED_AT_ONCE);
      await Promise.all(items.map((item) => this.deliver(item)));
      if (items.length < CLAIMED_AT_ONCE) return;
    }
  }

  async stop(): Promise<void> {
    this.stopped = true;
    this.unsubscribe();
    await Promise.all(this.underway.values());
  }

  private deliver(item: OutboxItem): Promise<void> {
    const delivery = this.underway.get(item.id) ?? this.attempt(item).finally(() => this.underway.delete(item.id));
    this.underway.set(item.id, delivery);
    return delivery;
  }

  private async attempt({ id, runId, errand, tries }: OutboxItem): Promise<void> {
    try {
      if (await this.couriers[errand.kind]?.(runId, errand as never, tries)) await this.trail.outbox.remove(id);
    } catch (error) {
      this.log.warn(
        { runId, errand: errand.kind, tries },
        `An errand failed and stays in the outbox: ${messageOf(error)}`,
      );
    }
  }
}
