import { LRUCache } from 'lru-cache';
import type { EventOf } from '../../core/schemas/events.js';
import { apply, begin } from '../../core/state/fold.js';
import { headOf, type RunState } from '../../core/state/run.js';
import { type Retention, retentions } from '../content.js';
import type { DataKey, KeyRow, Keyring } from '../keys/keyring.js';
import { type Connection, slices } from '../store/database.js';
import type { EventRow } from '../store/tables.js';
import { BrokenChain, openEvent } from './chain.js';

export interface Run {
  state: RunState;
  keys: Record<Retention, DataKey>;
}

const CACHED_EVENTS = 100_000;
// SQLite limits how deeply conditions nest.
const RUNS_PER_QUERY = 100;

/** The folded state of recent runs. It is built from checked events alone, so no other table can sway the gate. */
export class RunCache {
  private readonly runs = new LRUCache<string, Run>({
    maxSize: CACHED_EVENTS,
    // A run of any length fits: folding a long one anew for each call would be quadratic.
    sizeCalculation: ({ state }) => Math.min(state.hashes.length + 10, CACHED_EVENTS / 10),
  });

  constructor(private readonly keyring: Keyring) {}

  get(id: string): Run | undefined {
    return this.runs.get(id);
  }

  set(run: Run): void {
    // A new object, or the cache would keep the old size.
    this.runs.set(run.state.id, { ...run });
  }

  forget(id: string): void {
    this.runs.delete(id);
  }

  /** Catches up with the store. A damaged run gives its error, so that it spares the others. */
  async load(connection: Connection, ids: string[]): Promise<Map<string, Run | Error>> {
    const loaded = new Map<string, Run | Error>();
    for (const some of slices(ids, RUNS_PER_QUERY)) {
      const cached = new Map(some.map((id) => [id, this.get(id)]));
      const events = await readEvents(connection, cached);
      const rewound = some.filter((id) => !continues(cached.get(id), events.get(id)));
      const fresh = some.filter((id) => !cached.get(id) && events.has(id));
      const keys =
        fresh.length > 0
          ? await connection.sql.selectFrom('keys').selectAll().where('owner', 'in', fresh).execute()
          : [];
      for (const [id, rows] of events) {
        if (!rewound.includes(id)) loaded.set(id, this.fold(id, cached.get(id), rows, keys));
      }
      // The store no longer has what this process saw, as after a restore. The store is the authority.
      for (const id of rewound) this.forget(id);
      for (const [id, run] of await this.load(connection, rewound)) loaded.set(id, run);
    }
    return loaded;
  }

  private fold(id: string, cached: Run | undefined, [first, ...rest]: EventRow[], keys: KeyRow[]): Run | Error {
    try {
      const run = cached ?? this.begin(first as EventRow, keys);
      for (const row of rest) {
        const head = headOf(run.state);
        apply(run.state, openEvent(this.keyring, row, head.seq + 1, head.hash), row.hash);
      }
      if (!cached || rest.length > 0) this.set(run);
      return run;
    } catch (error) {
      this.forget(id);
      return error as Error;
    }
  }

  private begin(row: EventRow, keys: KeyRow[]): Run {
    const state = begin(openEvent(this.keyring, row, 1, null) as EventOf<'run.started'>, row.hash);
    return { state, keys: unwrapKeys(this.keyring, state.id, keys) };
  }
}

export function unwrapKeys(keyring: Keyring, runId: string, rows: KeyRow[]): Run['keys'] {
  const unwrap = (retention: Retention): DataKey => {
    try {
      return keyring.unwrap(rows.find(({ owner, purpose }) => owner === runId && purpose === retention) as KeyRow);
    } catch {
      throw new BrokenChain(runId, 1, `has lost its ${retention} key`);
    }
  };
  return Object.fromEntries(retentions.map((retention) => [retention, unwrap(retention)])) as Run['keys'];
}

/** Each run's events from its cached head on. Reading the head again shows that the store still has it. */
async function readEvents(
  connection: Connection,
  cached: Map<string, Run | undefined>,
): Promise<Map<string, EventRow[]>> {
  const rows = await connection.execute<EventRow>(
    `select * from events where ${Array(cached.size).fill('(run_id = ? and seq >= ?)').join(' or ')}`,
    [...cached].flatMap(([id, run]) => [id, run?.state.hashes.length ?? 1]),
  );
  const events = new Map<string, EventRow[]>();
  for (const row of rows.sort((a, b) => a.seq - b.seq)) {
    if (!events.get(row.run_id)?.push(row)) events.set(row.run_id, [row]);
  }
  return events;
}

function continues(cached: Run | undefined, rows: EventRow[] | undefined): boolean {
  return !cached || rows?.[0]?.hash === headOf(cached.state).hash;
}
