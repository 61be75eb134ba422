import type { OperationRef } from '../../core/schemas/fields.js';
import { isResolved } from '../../core/state/run.js';
import { type Connection, type Sql, slices } from '../store/database.js';

interface Write {
  fingerprint: string;
  asGiven?: string | undefined;
}

/** Two writes are the same if they share either. */
export function fingerprintsOf(write: Write | undefined): string[] {
  return [write?.fingerprint, write?.asGiven].filter((one) => one !== undefined);
}

/** Finds the write that another would repeat. Most repeat none, which one query tells for a whole transaction. */
export class EarlierWrites {
  private unseen: Set<string> | undefined;
  private readonly touched = new Set<string>();

  /** `expected` are the fingerprints that the transaction has locked. `flushed` shows all that it has done so far. */
  constructor(
    private readonly connection: Connection,
    private readonly expected: string[],
    private readonly flushed: () => Promise<Sql>,
  ) {}

  touch(write: Write): void {
    for (const fingerprint of fingerprintsOf(write)) this.touched.add(fingerprint);
  }

  async find(write: Write): Promise<{ ref: OperationRef; isOpen: boolean } | undefined> {
    this.unseen ??= await this.findUnseen();
    const [fingerprint, asGiven] = [write.fingerprint, write.asGiven].map((one) =>
      one && (!this.unseen?.has(one) || this.touched.has(one)) ? one : undefined,
    );
    if (!fingerprint && !asGiven) return undefined;
    const query = (await this.flushed())
      .selectFrom('writes')
      .select(['run_id as runId', 'id as operationId', 'rank', 'status']);
    const latest = (column: 'fingerprint' | 'as_given', value: string | undefined) =>
      value && query.where(column, '=', value).orderBy('rank', 'desc').limit(1).executeTakeFirst();
    const [one, other] = [await latest('fingerprint', fingerprint), await latest('as_given', asGiven)];
    const found = !one || (other && other.rank > one.rank) ? other : one;
    if (!found) return undefined;
    return { ref: { runId: found.runId, operationId: found.operationId }, isOpen: !isResolved(found) };
  }

  private async findUnseen(): Promise<Set<string>> {
    const unseen = new Set(this.expected);
    for (const some of slices(this.expected)) {
      const among = (column: string): string =>
        `select ${column} as seen from writes where ${column} in (${some.map(() => '?')})`;
      const text = `${among('fingerprint')} union ${among('as_given')}`;
      for (const { seen } of await this.connection.execute<{ seen: string }>(text, [...some, ...some]))
        unseen.delete(seen);
    }
    return unseen;
  }
}
