import { addTo, emptyMeter, type Meter } from '../../core/state/charges.js';
import { type OutboxItem, outboxItem } from '../coordination/outbox.js';
import { type Connection, insert, slices } from '../store/database.js';
import type { Tables } from '../store/tables.js';

/**
 * What runs share, inside one transaction: meters, breakers, a tenant's raised budget, the calls that hold some of
 * those, and the queues of operations that wait for them. Whoever changes one of them holds the lock of its name.
 */
export class SharedState {
  /** Grows with every change. */
  changes = 0;
  private readonly values = new Map<string, unknown>();
  private readonly ending: string[] = [];
  private readonly holding: Tables['holders'][] = [];
  private readonly finished: string[] = [];
  private readonly dirty = new Set<string>();

  constructor(
    private readonly connection: Connection,
    private readonly now: number,
    private readonly outbox: OutboxItem[],
  ) {}

  async get<T>(name: string): Promise<T | undefined> {
    if (!this.values.has(name)) {
      const [row] = await this.connection.execute<{ value: string }>('select value from shared where id = ?', [name]);
      this.values.set(name, row && JSON.parse(row.value));
    }
    return this.values.get(name) as T | undefined;
  }

  set(name: string, value: object | undefined): void {
    this.values.set(name, value);
    this.dirty.add(name);
    this.changes++;
  }

  async meter(account: string): Promise<Meter> {
    return { ...emptyMeter, ...(await this.get<Meter>(`meter:${account}`)) };
  }

  async charge(account: string, change: Partial<Meter>): Promise<void> {
    if (!Object.values(change).some(Boolean)) return;
    const meter = addTo(await this.meter(account), change);
    // Else each target that was ever written would keep a row.
    this.set(`meter:${account}`, Object.values(meter).some(Boolean) ? meter : undefined);
  }

  hold(holder: Tables['holders']): void {
    this.changes++;
    this.holding.push(holder);
  }

  letGo(callId: string): void {
    this.changes++;
    this.finished.push(callId);
  }

  /** `on` is what the run's workflow will be woken for. `seq` orders those that joined in one commit. */
  async join(queue: string, runId: string, on: string, since: number, seq = 0): Promise<void> {
    this.changes++;
    const statement =
      'insert into waiters (queue, run_id, wake_on, since, seq) values (?, ?, ?, ?, ?) on conflict do nothing';
    await this.connection.execute(statement, [queue, runId, on, since, seq]);
  }

  async isWaiting(queue: string, runId: string, on: string): Promise<boolean> {
    const query = 'select since from waiters where queue = ? and run_id = ? and wake_on = ?';
    return (await this.connection.execute(query, [queue, runId, on])).length > 0;
  }

  /** One who was not woken is woken now: a delivery that Temporal has given up may be what takes it out. */
  leave(queue: string, runId: string, on: string): Promise<void> {
    this.changes++;
    return this.wake('queue = ? and run_id = ? and wake_on = ?', [queue, runId, on]);
  }

  /** For a run that has ended, or needs no waking. */
  async forget(queue: string, runId: string): Promise<void> {
    this.changes++;
    await this.connection.execute('delete from waiters where queue = ? and run_id = ?', [queue, runId]);
  }

  /** Wakes those who have waited longest. One who still cannot go on joins again. */
  release(queue: string, who: 'first' | 'all'): Promise<void> {
    const first =
      'and (run_id, wake_on) in (select run_id, wake_on from waiters where queue = ? order by since, seq limit 1)';
    return who === 'first' ? this.wake(`queue = ? ${first}`, [queue, queue]) : this.wake('queue = ?', [queue]);
  }

  /** Wakes all in a queue that is nearly always empty, with one statement for all such queues. */
  releaseAtEnd(queue: string): void {
    this.ending.push(queue);
  }

  async flush(): Promise<void> {
    for (const some of slices(this.ending.splice(0))) await this.wake(`queue in (${some.map(() => '?')})`, some);
    await insert(this.connection, 'holders', this.holding.splice(0));
    for (const some of slices(this.finished.splice(0)))
      await this.connection.execute(`delete from holders where call_id in (${some.map(() => '?')})`, some);
    if (this.dirty.size === 0) return;
    const names = [...this.dirty];
    const kept = names.filter((id) => this.values.get(id) !== undefined);
    this.dirty.clear();
    await insert(
      this.connection,
      'shared',
      kept.map((id) => ({ id, value: JSON.stringify(this.values.get(id)) })),
      ['value'],
    );
    for (const gone of slices(names.filter((id) => this.values.get(id) === undefined))) {
      await this.connection.sql.deleteFrom('shared').where('id', 'in', gone).execute();
    }
  }

  private async wake(where: string, values: string[]): Promise<void> {
    const statement = `delete from waiters where ${where} returning run_id, wake_on`;
    for (const { run_id, wake_on } of await this.connection.execute<{ run_id: string; wake_on: string }>(
      statement,
      values,
    ))
      this.outbox.push(outboxItem(run_id, { kind: 'signal', name: 'wake', wake: { on: wake_on } }, this.now));
  }
}
