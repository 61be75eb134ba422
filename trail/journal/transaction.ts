import { LedgerunError } from '../../core/errors.js';
import type { Keyring } from '../keys/keyring.js';
import { outboxRow } from '../outbox.js';
import { type Connection, insert, type Sql } from '../store/database.js';
import { project } from './projections.js';
import type { Run } from './run-cache.js';
import { type Changes, RunWriter, type Writing } from './run-writer.js';

type Start = Parameters<typeof RunWriter.start> extends [Writing, ...infer Rest] ? Rest : never;

/** One database transaction, shared by all the work that was waiting when it began. */
export class Transaction implements Writing {
  readonly changes: Changes = { events: [], content: [], keys: [], outbox: [] };
  private readonly written = { events: 0, content: 0, keys: 0, outbox: 0 };

  constructor(
    private readonly connection: Connection,
    readonly keyring: Keyring,
    readonly now: number,
    readonly runs: Map<string, Run | Error>,
  ) {}

  /** Grows with every change, so that a caller can tell whether some work changed anything. */
  get size(): number {
    const { events, content, keys, outbox } = this.changes;
    return events.length + content.length + keys.length + outbox.length;
  }

  /** One of the runs that this transaction was opened for. */
  run(id: string): RunWriter {
    return new RunWriter(found(id, this.runs.get(id)), this);
  }

  start(...start: Start): RunWriter {
    const writer = RunWriter.start(this, ...start);
    this.runs.set(writer.state.id, writer.run);
    return writer;
  }

  /** For a query that must see all that this transaction has done so far. */
  async query(): Promise<Sql> {
    await this.flush();
    return this.connection.sql;
  }

  async flush(): Promise<void> {
    const { connection } = this;
    const events = this.unwritten('events');
    await insert(connection, 'keys', this.unwritten('keys'));
    await insert(connection, 'content', this.unwritten('content').map(rowOf));
    await insert(connection, 'events', events.map(rowOf));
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
