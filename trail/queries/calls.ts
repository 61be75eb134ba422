import { encodeTime } from 'ulid';
import type { Attribution, CallsQuery, WhoQuery } from '../../core/schemas/gateway.js';
import { withoutPrefix } from '../ids.js';
import type { Sql } from '../store/database.js';
import { isIn, type Page, page, type Scope } from './queries.js';

export interface FoundCall {
  id: string;
  runId: string;
  operationId: string;
}

const TIME_CHARS = 10;

/** Look-ups of calls by what a vendor knows of them. Each stays inside one tenant. */
export class CallQueries {
  constructor(private readonly sql: Sql) {}

  /** Those with an external principal, oldest first. */
  async list(scope: Scope, { account, since, until, after, limit }: CallsQuery): Promise<Page<FoundCall>> {
    const at = (date: string): string => encodeTime(Math.max(0, Date.parse(date)), TIME_CHARS);
    let query = this.calls(scope).where('principal', account ? '=' : 'is not', account ?? null);
    if (since) query = query.where('calls.id', '>=', at(since));
    if (until) query = query.where('calls.id', '<', at(until));
    if (after) query = query.where('calls.id', '>', after);
    return page(
      await query
        .orderBy('calls.id')
        .limit(limit + 1)
        .execute(),
      limit,
    );
  }

  /** Newest first. One text can be an id of several kinds, and then all count. */
  async find(scope: Scope, { id, after, limit }: WhoQuery): Promise<Page<FoundCall & Pick<Attribution, 'foundBy'>>> {
    const calls = after ? this.calls(scope).where('calls.id', '<', after) : this.calls(scope);
    const queries = {
      externalPrincipal: calls.where('principal', '=', id),
      resource: calls.where(
        'calls.id',
        'in',
        this.sql.selectFrom('resources').select('call_id').where('resource', '=', id),
      ),
      operationId: calls.where('operation_id', '=', id).where('idempotency_key', 'is not', null),
      idempotencyKey: calls.where('idempotency_key', '=', id),
      vendorRequestId: calls.where('vendor_request_id', '=', id),
      callId: /^(call|rq)_/.test(id) && calls.where('calls.id', '=', withoutPrefix(id)),
    };
    const found = new Map<string, FoundCall & Pick<Attribution, 'foundBy'>>();
    for (const [foundBy, query] of Object.entries(queries)) {
      const rows = query
        ? await query
            .orderBy('calls.id', 'desc')
            .limit(limit + 1)
            .execute()
        : [];
      for (const row of rows) found.set(row.id, { ...row, foundBy: foundBy as Attribution['foundBy'] });
    }
    return page(
      [...found.values()].sort((a, b) => (a.id < b.id ? 1 : -1)),
      limit,
    );
  }

  private calls(scope: Scope) {
    return this.sql
      .selectFrom('calls')
      .select(['calls.id', 'run_id as runId', 'operation_id as operationId'])
      .where(isIn(this.sql, scope, 'calls'));
  }
}
