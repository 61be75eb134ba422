import { LRUCache } from 'lru-cache';
import type { AdminData } from '../../core/schemas/admin-events.js';
import type { Actor } from '../../core/schemas/fields.js';
import type { RunState } from '../../core/state/run.js';
import { actorOf, type Caller, DEFAULT_TENANT } from '../../trail/identities.js';
import { recordAdmin } from '../../trail/journal/admin-chain.js';
import type { Journal } from '../../trail/journal/journal.js';

interface Asker {
  caller: Caller;
  purpose?: string;
}

const WINDOW_MS = 60_000;
const REFUSALS_PER_WINDOW = 100;
const NOBODY: Actor = { kind: 'unauthenticated', id: 'unknown' };

export function accessOf({ caller, purpose }: Partial<Asker>): { tokenId: string | null; purpose: string | null } {
  return { tokenId: caller?.tokenId ?? null, purpose: purpose ?? null };
}

/** Journals who read what, and who was refused, in the tenant's own chain. */
export class AccessLog {
  private readonly reads = new LRUCache<string, Promise<void>>({ max: 50_000, ttl: WINDOW_MS });
  private readonly refusals = new LRUCache<string, { since: number; count: number; skipped: number }>({ max: 10_000 });

  constructor(private readonly journal: Journal) {}

  /** Resolves once it is on record. Someone who polls a run is journaled once a minute. */
  read(asker: Asker, { start }: RunState): Promise<void> {
    const key = JSON.stringify([actorOf(asker.caller), accessOf(asker), start.runId]);
    const recording = this.reads.get(key) ?? this.about('content.read', asker, start);
    if (!this.reads.has(key)) this.reads.set(key, recording);
    return recording.catch((error: unknown) => {
      this.reads.delete(key);
      throw error;
    });
  }

  about(
    type: 'content.read' | 'content.revealed',
    asker: Asker,
    { tenant, runId, data }: RunState['start'],
  ): Promise<void> {
    return recordAdmin(this.journal, tenant, actorOf(asker.caller), type, {
      ...accessOf(asker),
      run: runId,
      runPurpose: data.purpose,
    });
  }

  /** Past a hundred a minute from one caller they are only counted, so that nobody can fill the store with them. */
  async refused(
    asker: Partial<Asker>,
    request: Pick<AdminData<'request.refused'>, 'method' | 'route' | 'id' | 'status'>,
  ): Promise<void> {
    const { caller } = asker;
    const key = caller?.via ?? caller?.id ?? '';
    const seen = this.refusals.get(key) ?? { since: 0, count: 0, skipped: 0 };
    this.refusals.set(key, seen);
    if (Date.now() - seen.since > WINDOW_MS) Object.assign(seen, { since: Date.now(), count: 0 });
    if (++seen.count > REFUSALS_PER_WINDOW) return void seen.skipped++;
    const data = { ...accessOf(asker), ...request, skipped: seen.skipped };
    seen.skipped = 0;
    await recordAdmin(
      this.journal,
      caller?.tenant ?? DEFAULT_TENANT,
      caller ? actorOf(caller) : NOBODY,
      'request.refused',
      data,
    );
  }
}
