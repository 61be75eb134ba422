import { type Expression, sql as raw } from 'kysely';
import type { ApprovalsQuery, RunsQuery, WritesQuery } from '../../core/schemas/requests.js';
import { emptyMeter, type Meter, shared } from '../../core/state/charges.js';
import type { Summary } from '../../core/state/summary.js';
import { labelTag, subjectTag, underTag, usedTag } from '../journal/projections.js';
import type { Database, Sql } from '../store/database.js';
import { slices } from '../store/database.js';
import type { EventRow } from '../store/tables.js';

export interface Located {
  id: string;
  runId: string;
}

export interface Page<T> {
  items: T[];
  next: string | null;
}

/** The runs that a caller reaches. */
export interface Scope {
  tenant: string;
  purposes?: string[];
  /** Only those that they launched, or that this platform did for someone. */
  launcher?: string;
}

export function runsIn(sql: Sql, { tenant, purposes, launcher }: Scope) {
  let query = sql.selectFrom('runs').where('runs.tenant', '=', tenant);
  if (purposes) query = query.where('purpose', 'in', purposes);
  return launcher ? query.where((is) => is('initiator', '=', launcher).or('via', '=', launcher)) : query;
}

/** For a row that has a `run_id`. Most callers reach their whole tenant, which needs no look at the runs. */
export function isIn(sql: Sql, scope: Scope, table: 'approvals' | 'writes' | 'calls'): Expression<boolean> {
  const run = runsIn(sql, scope)
    .select('runs.id')
    .where('runs.id', '=', raw.ref<string>(`${table}.run_id`));
  const own = raw<boolean>`${raw.ref(`${table}.tenant`)} = ${scope.tenant}`;
  return scope.purposes || scope.launcher ? raw<boolean>`${own} and exists ${run}` : own;
}

/** Look-ups in the projections. Each stays inside one tenant. */
export class Queries {
  constructor(private readonly database: Database) {}

  /** Newest first. `subject` is the keyed digest. */
  async runs(scope: Scope, filter: RunsQuery): Promise<Page<Summary>> {
    const { tenant } = scope;
    let query = runsIn(this.database.sql, scope).select(['id', 'summary']);
    for (const column of ['agent', 'status', 'work'] as const) {
      const value = filter[column];
      if (value !== undefined) query = query.where(column, '=', value);
    }
    for (const tag of [
      filter.label && labelTag(filter.label),
      filter.subject && subjectTag(filter.subject),
      filter.under && underTag(filter.under),
    ]) {
      if (!tag) continue;
      query = query.where('id', 'in', this.tagged(tenant, tag));
    }
    if (filter.used) {
      // Most runs may have it, so only a page of them is taken, unless another filter could empty that page.
      const { used, after, limit, ...others } = filter;
      const isAlone = !scope.purposes && !scope.launcher && Object.values(others).every((value) => value === undefined);
      const all = this.tagged(tenant, usedTag(used));
      query = query.where(
        'id',
        'in',
        isAlone
          ? all
              .where('run_id', '<', after ?? 's')
              .orderBy('run_id', 'desc')
              .limit(limit + 1)
          : all,
      );
    }
    if (filter.paused) query = query.where('paused', '=', raw.lit(1));
    if (filter.since) query = query.where('started_at', '>=', Date.parse(filter.since));
    if (filter.until) query = query.where('started_at', '<', Date.parse(filter.until));
    if (filter.after) query = query.where('id', '<', filter.after);
    const rows = await query
      .orderBy('id', 'desc')
      .limit(filter.limit + 1)
      .execute();
    const { items, next } = page(rows, filter.limit);
    return { items: items.map(({ summary }) => JSON.parse(summary) as Summary), next };
  }

  /** Oldest first. A request is expired once its time is up, also before a worker has recorded that. */
  async approvals(scope: Scope, { status, run, after, limit }: ApprovalsQuery): Promise<Page<Located>> {
    const { sql, now } = this.database;
    let query = sql
      .selectFrom('approvals')
      .select(['id', 'run_id as runId'])
      .where(isIn(sql, scope, 'approvals'));
    const { tenant } = scope;
    if (status === 'expired') {
      query = query.where('status', 'in', ['expired', 'pending']).where('expires_at', '<=', now);
    } else if (status) query = query.where('status', '=', status);
    if (status === 'pending') query = query.where('expires_at', '>', now);
    if (run) query = query.where((is) => is('run_id', '=', run).or('run_id', 'in', this.tagged(tenant, underTag(run))));
    if (after) query = query.where('id', '>', after);
    query = query.orderBy('id').limit(limit + 1);
    return page(await query.execute(), limit);
  }

  async writes(scope: Scope, { status, run, after, limit }: WritesQuery): Promise<Page<Located>> {
    let query = this.database.sql
      .selectFrom('writes')
      .select(['id', 'run_id as runId'])
      .where(isIn(this.database.sql, scope, 'writes'));
    if (status) query = query.where('status', '=', status);
    if (run)
      query = query.where((is) => is('run_id', '=', run).or('run_id', 'in', this.tagged(scope.tenant, underTag(run))));
    if (after) query = query.where('id', '>', after);
    query = query.orderBy('id').limit(limit + 1);
    return page(await query.execute(), limit);
  }

  async runOf(table: 'approvals' | 'writes', tenant: string, id: string): Promise<string | undefined> {
    const query = this.database.sql.selectFrom(table).select('run_id').where('tenant', '=', tenant);
    return (await query.where('id', '=', id).executeTakeFirst())?.run_id;
  }

  /** The open runs that match all that is given. */
  async open(scope: Scope, filter: { agent?: string; initiator?: string; work?: string }): Promise<string[]> {
    let query = runsIn(this.database.sql, scope).select('id');
    for (const column of ['agent', 'initiator', 'work'] as const) {
      const value = filter[column];
      if (value !== undefined) query = query.where(column, '=', value);
    }
    return (await query.where('status', 'in', ['running', 'waiting']).orderBy('id').execute()).map(({ id }) => id);
  }

  /** Of every tenant. */
  async allOpen(): Promise<string[]> {
    const query = this.database.sql.selectFrom('runs').select('id').where('status', 'in', ['running', 'waiting']);
    return (await query.orderBy('id').execute()).map(({ id }) => id);
  }

  async withTag(scope: Scope, tag: string): Promise<string[]> {
    const query = runsIn(this.database.sql, scope).select('id').where('id', 'in', this.tagged(scope.tenant, tag));
    return (await query.orderBy('id').execute()).map(({ id }) => id);
  }

  /** Of a run, an approval or a write. */
  async tenantOf(id: string): Promise<string | undefined> {
    const table = id.startsWith('apr_') ? 'approvals' : id.startsWith('op_') ? 'writes' : 'runs';
    return (await this.database.sql.selectFrom(table).select('tenant').where('id', '=', id).executeTakeFirst())?.tenant;
  }

  /** A tenant is there once it has a person or a run. */
  tenants(): Promise<{ name: string; runs: number }[]> {
    const all = 'select tenant, 0 as runs from people union all select tenant, 1 from runs';
    return this.database.execute(
      `select tenant as name, sum(runs) as runs from (${all}) as seen group by tenant order by tenant`,
      [],
    );
  }

  async descendants(tenant: string, runId: string): Promise<string[]> {
    return (await this.tagged(tenant, underTag(runId)).orderBy('run_id').execute()).map(({ run_id }) => run_id);
  }

  /** What the descendants of a run have spent. */
  async below(runId: string): Promise<Meter> {
    return { ...emptyMeter, ...(await this.get<Meter>(`meter:${shared.tree(runId)}`)) };
  }

  /** Something that runs share, as it was last committed. */
  async get<T>(name: string): Promise<T | undefined> {
    const [row] = await this.database.execute<{ value: string }>('select value from shared where id = ?', [name]);
    return row && JSON.parse(row.value);
  }

  /** Those of the runs that have ended. */
  async ended(ids: string[]): Promise<string[]> {
    const ended: string[] = [];
    for (const some of slices(ids)) {
      const query = this.database.sql.selectFrom('runs').select(['id', 'status']).where('id', 'in', some);
      const rows = await query.where('status', 'in', ['completed', 'failed', 'revoked']).execute();
      ended.push(...rows.map(({ id }) => id));
    }
    return ended;
  }

  /** Unchecked rows: pass each through `openEvent`. */
  events(runId: string, after: number, limit: number): Promise<EventRow[]> {
    const query = this.database.sql.selectFrom('events').selectAll().where('run_id', '=', runId);
    return query.where('seq', '>', after).orderBy('seq').limit(limit).execute();
  }

  private tagged(tenant: string, tag: string) {
    return this.database.sql
      .selectFrom('run_tags')
      .select('run_id')
      .where('tenant', '=', tenant)
      .where('tag', '=', tag);
  }
}

/** `rows` has one more than `limit` if another page follows. */
export function page<T extends { id: string }>(rows: T[], limit: number): Page<T> {
  const items = rows.slice(0, limit);
  return { items, next: rows.length > limit ? (items.at(-1) as T).id : null };
}
