import type { JournalEvent } from '../../core/schemas/events.js';
import { headOf, type RunState } from '../../core/state/run.js';
import { summarize } from '../../core/state/summary.js';
import { type Sql, slices } from '../store/database.js';
import type { Tables } from '../store/tables.js';

export const labelTag = (keyAndValue: string): string => `label:${keyAndValue}`;
export const subjectTag = (digest: string): string => `subject:${digest}`;

/** Brings the look-up tables up to the state that `events` led to. Each row is a function of a run's state. */
export async function project(sql: Sql, events: JournalEvent[], stateOf: (id: string) => RunState): Promise<void> {
  const runs = new Set<RunState>();
  const tags: Tables['run_tags'][] = [];
  const approvals = new Map<string, Tables['approvals']>();
  const writes = new Map<string, Tables['writes']>();

  for (const event of events) {
    const run = stateOf(event.runId);
    const place = { tenant: event.tenant, run_id: run.id };
    const touched = touchedBy(run, event);
    runs.add(run);
    if (event.type === 'run.started') tags.push(...tagsOf(run).map((tag) => ({ ...place, tag })));
    for (const id of touched.approvals) {
      const approval = run.approvals.get(id);
      if (approval) approvals.set(id, { id, ...place, status: approval.status, expires_at: approval.expiresAt });
    }
    for (const id of touched.operations) {
      const operation = run.operations.get(id);
      if (operation && operation.effect !== 'read') writes.set(id, { id, ...place, status: operation.status });
    }
  }

  await upsert(sql, 'runs', [...runs].map(runRow), ['status', 'seq', 'hash', 'summary']);
  await upsert(sql, 'approvals', [...approvals.values()], ['status']);
  await upsert(sql, 'writes', [...writes.values()], ['status']);
  for (const some of slices(tags)) await sql.insertInto('run_tags').values(some).execute();
}

function touchedBy(run: RunState, event: JournalEvent): { approvals: Iterable<string>; operations: Iterable<string> } {
  if (event === run.end?.event) return { approvals: run.approvals.keys(), operations: run.operations.keys() };
  const { approvalId, operationId } = event.data as { approvalId?: string; operationId?: string };
  return {
    approvals: approvalId && event.type.startsWith('approval.') ? [approvalId] : [],
    operations: operationId ? [operationId] : [],
  };
}

function tagsOf({ start: { data } }: RunState): string[] {
  const labels = Object.entries(data.labels).map(([key, value]) => labelTag(`${key}=${value}`));
  return [...labels, ...data.subjects.map(subjectTag)];
}

function runRow(run: RunState): Tables['runs'] {
  const summary = summarize(run);
  return {
    id: run.id,
    tenant: summary.tenant,
    agent: summary.agent,
    work: summary.work,
    launch_key: run.start.data.launch?.key ?? null,
    started_at: Date.parse(summary.startedAt),
    status: summary.status,
    ...headOf(run),
    summary: JSON.stringify(summary),
  };
}

async function upsert<Table extends 'runs' | 'approvals' | 'writes'>(
  sql: Sql,
  table: Table,
  rows: Tables[Table][],
  changing: (keyof Tables[Table] & string)[],
): Promise<void> {
  for (const some of slices(rows)) {
    await sql
      .insertInto(table as 'writes')
      .values(some as Tables['writes'][])
      .onConflict((conflict) =>
        conflict
          .column('id')
          .doUpdateSet((row) =>
            Object.fromEntries(changing.map((name) => [name, row.ref(`excluded.${name as 'id'}`)])),
          ),
      )
      .execute();
  }
}
