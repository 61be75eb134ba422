import { LedgerunError } from '../../core/errors.js';
import { outboxRow } from '../coordination/outbox.js';
import type { Keyring } from '../keys/keyring.js';
import { type Connection, insert, type Sql } from '../store/database.js';
import type { EventRow } from '../store/tables.js';
import { consequencesOf } from './consequences.js';
import { EarlierWrites } from './earlier-writes.js';
import { project } from './projections.js';
import type { Run, RunCache } from './run-cache.js';
import { type Changes, RunWriter, type Writing } from './run-writer.js';
import { SharedState } from './shared-state.js';

type Start = Parameters<typeof RunWriter.start> extends [Writing, ...infer Rest] ? Rest : never;

/** One database transaction, shared by all the work that was waiting when it began. */
export class Transaction implements Writing {
  readonly changes: Changes = { events: [], admin: [], content: [], keys: [], outbox: [] };
  readonly shared: SharedState;
  readonly writes: EarlierWrites;
  /** All runs that were asked for. One that does not exist is absent, and a damaged one is its error. */
  readonly runs = new Map<string, Run | Error>();
  private drawn = 0;
  private readonly written = { events: 0, admin: 0, content: 0, keys: 0, outbox: 0 };

  constructor(
    private readonly connection: Connection,
    private readonly cache: RunCache,
    readonly keyring: Keyring,
    readonly now: number,
    fingerprints: string[],
  ) {
    this.writes = new EarlierWrites(connection, fingerprints, () => this.query());
    this.shared = new SharedState(connection, now, this.changes.outbox);
  }

  /** Grows with every change, so that a caller can tell whether some work changed anything. */
  get size(): number {
    return Object.values(this.changes).reduce((sum, rows) => sum + rows.length, this.shared.changes);
  }

  async load(ids: string[]): Promise<void> {
    const missing = ids.filter((id) => !this.runs.has(id));
    for (const [id, run] of await this.cache.load(this.connection, missing)) this.runs.set(id, run);
  }

  /** Those that the parent has not seen end. Whoever writes to one holds the root's lock, as we do. */
  async children({ state }: RunWriter): Promise<RunWriter[]> {
    const ids = [...state.children.values()].filter(({ status }) => !status).map(({ runId }) => runId);
    await this.load(ids);
    // A damaged run admits nothing anyway, and must not keep its parent from being stopped.
    return ids.filter((id) => this.runs.has(id) && !(this.runs.get(id) instanceof Error)).map((id) => this.run(id));
  }

  async descendants(run: RunWriter): Promise<RunWriter[]> {
    const all = await this.children(run);
    for (const descendant of all) all.push(...(await this.children(descendant)));
    return all;
  }

  /** One of the runs that this transaction was opened for, or an ancestor of one. */
  run(id: string): RunWriter {
    return new RunWriter(found(id, this.runs.get(id)), this);
  }

  start(...start: Start): RunWriter {
    const writer = RunWriter.start(this, ...start);
    this.runs.set(writer.state.id, writer.run);
    return writer;
  }

  /** Of all events so far, and of the events that this adds. It is done after each member's work in any case. */
  async drawConsequences(): Promise<void> {
    const { events } = this.changes;
    for (let next = events[this.drawn]; next; next = events[++this.drawn]) await consequencesOf(this, next.event);
  }

  async storedHead(chain: string): Promise<EventRow | undefined> {
    return (
      await this.connection.execute<EventRow>('select * from events where run_id = ? order by seq desc limit 1', [
        chain,
      ])
    )[0];
  }

  /** How much content the store holds of a run. */
  async sizeOf(runId: string): Promise<{ pieces: number; bytes: number }> {
    const text = 'select count(*) as pieces, coalesce(sum(length(sealed)), 0) as bytes from content where run_id = ?';
    return {
      ...((await this.connection.execute<{ pieces: number; bytes: number }>(text, [runId]))[0] as {
        pieces: number;
        bytes: number;
      }),
    };
  }

  /** For a query that must see all that this transaction has done so far. */
  async query(): Promise<Sql> {
    await this.flush();
    return this.connection.sql;
  }

  async flush(): Promise<void> {
    const { connection } = this;
    const events = this.unwritten('events');
    await this.shared.flush();
    await insert(connection, 'keys', this.unwritten('keys'));
    await insert(connection, 'content', this.unwritten('content').map(rowOf));
    const rows = [...events.map(rowOf), ...this.unwritten('admin')];
    await insert(connection, 'events', rows);
    const heads = new Map(rows.map(({ run_id, seq }) => [run_id, { run_id, seq }]));
    await insert(connection, 'unsealed', [...heads.values()]);
    await insert(connection, 'outbox', this.unwritten('outbox').map(outboxRow));
    const states = events.map(({ event }) => ({ event, run: found(event.runId, this.runs.get(event.runId)).state }));
    await project(connection, states);
  }

  private unwritten<Table extends keyof Changes>(table: Table): Changes[Table] {
    const rows = this.changes[table].slice(this.written[table]);
    this.written[table] += rows.length;
    return rows as Changes[Table];
  }
}

function rowOf<Row>({ row }: { row: Row }): Row {
  return row;
}

export function found(id: string, run: Run | Error | undefined): Run {
  if (run instanceof Error) throw run;
  if (!run) throw noSuchRun(id);
  return run;
}

export function noSuchRun(id: string): LedgerunError {
  return new LedgerunError('not_found', `There is no run ${id}. \`ledgerun runs\` lists them.`);
}
