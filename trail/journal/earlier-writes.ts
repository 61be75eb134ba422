import type { OperationRef } from '../../core/schemas/fields.js';
import { type Connection, type Sql, slices } from '../store/database.js';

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

  touch(fingerprint: string): void {
    this.touched.add(fingerprint);
  }

  async find(fingerprint: string): Promise<OperationRef | undefined> {
    this.unseen ??= await this.findUnseen();
    if (this.unseen.has(fingerprint) && !this.touched.has(fingerprint)) return undefined;
    const query = (await this.flushed()).selectFrom('writes').select(['run_id as runId', 'id as operationId']);
    return query.where('fingerprint', '=', fingerprint).orderBy('rank', 'desc').limit(1).executeTakeFirst();
  }

  private async findUnseen(): Promise<Set<string>> {
    const unseen = new Set(this.expected);
    for (const some of slices(this.expected)) {
      const text = `select distinct fingerprint from writes where fingerprint in (${some.map(() => '?')})`;
      for (const row of await this.connection.execute<{ fingerprint: string }>(text, some))
        unseen.delete(row.fingerprint);
    }
    return unseen;
  }
}
