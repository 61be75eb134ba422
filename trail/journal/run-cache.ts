import { LRUCache } from 'lru-cache';
import { LedgerunError } from '../../core/errors.js';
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

const CACHED_RUNS = 1000;
const CACHED_EVENTS = 100_000;
// SQLite limits how deeply conditions nest.
const RUNS_PER_QUERY = 100;

/** The folded state of recent runs. It is built from checked events alone, so no other table can sway the gate. */
export class RunCache {
  private readonly runs = new LRUCache<string, Run>({
    max: CACHED_RUNS,
    maxSize: CACHED_EVENTS,
    // A run of any length fits: folding a long one anew for each call would be quadratic.
    sizeCalculation: ({ state }) => Math.min(state.hashes.length + 10, CACHED_EVENTS / 10),
  });

  constructor(
    private readonly keyring: Keyring,
    private readonly onErased: (runId: string) => void,
  ) {}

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
      const state =
        cached?.state ??
        begin(openEvent(this.keyring, first as EventRow, 1, null) as EventOf<'run.started'>, first?.hash as string);
      const erased = state.erased.size;
      for (const row of rest) {
        const head = headOf(state);
        apply(state, openEvent(this.keyring, row, head.seq + 1, head.hash), row.hash);
      }
      const run = cached ?? { state, keys: keysOf(this.keyring, state, keys) };
      if (cached && state.erased.size > erased) this.dropErased(run);
      if (!cached || rest.length > 0) this.set(run);
      return run;
    } catch (error) {
      this.forget(id);
      return error as Error;
    }
  }

  /** Memory forgets what the store has. */
  dropErased({ state, keys }: Run): void {
    for (const retention of state.erased.keys()) withoutKey(keys, state.id, retention);
    this.onErased(state.id);
  }
}

/** A key may be gone only if the run's own events say that it was erased. */
export function keysOf(keyring: Keyring, { id, erased }: RunState, rows: KeyRow[]): Run['keys'] {
  const keys = {} as Run['keys'];
  for (const retention of retentions) {
    try {
      if (erased.has(retention)) withoutKey(keys, id, retention);
      else
        keys[retention] = keyring.unwrap(
          rows.find(({ owner, purpose }) => owner === id && purpose === retention) as KeyRow,
        );
    } catch {
      throw new BrokenChain(id, 1, `has lost its ${retention} key`);
    }
  }
  return keys;
}

function withoutKey(keys: Run['keys'], runId: string, retention: Retention): void {
  Object.defineProperty(keys, retention, {
    configurable: true,
    enumerable: false,
    get() {
      throw erasedError(runId);
    },
  });
}

export function erasedError(runId: string): LedgerunError {
  return new LedgerunError(
    'erased',
    `The content of ${runId} is erased. Its journal remains: ledgerun events ${runId}`,
  );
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
  return Map.groupBy(
    rows.sort((a, b) => a.seq - b.seq),
    ({ run_id }) => run_id,
  );
}

function continues(cached: Run | undefined, rows: EventRow[] | undefined): boolean {
  return !cached || rows?.[0]?.hash === headOf(cached.state).hash;
}
