import type { JournalEvent } from '../../core/schemas/events.js';
import { headOf, type RunState, statusOf } from '../../core/state/run.js';
import { summarize } from '../../core/state/summary.js';
import { type Connection, insert } from '../store/database.js';
import type { Tables } from '../store/tables.js';

export const labelTag = (keyAndValue: string): string => `label:${keyAndValue}`;
export const subjectTag = (digest: string): string => `subject:${digest}`;

/** While a run only reads, its row is renewed no more often than this. Its status is never behind. */
const REFRESH_MS = 1000;
const refreshedAt = new WeakMap<RunState, number>();

/** Brings the look-up tables up to the state that some events led to. Each row is a function of a run's state. */
export async function project(connection: Connection, events: { event: JournalEvent; run: RunState }[]): Promise<void> {
  const runs = new Set<RunState>();
  const tags: Tables['run_tags'][] = [];
  const approvals = new Map<string, Tables['approvals']>();
  const writes = new Map<string, Tables['writes']>();

  for (const { event, run } of events) {
    const place = { tenant: event.tenant, run_id: run.id };
    const touched = touchedBy(run, event);
    if (!isRoutine(run, event) || run.updatedAt - (refreshedAt.get(run) ?? 0) >= REFRESH_MS) runs.add(run);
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

  for (const run of runs) refreshedAt.set(run, run.updatedAt);
  await insert(connection, 'runs', [...runs].map(runRow), ['status', 'seq', 'hash', 'summary']);
  await insert(connection, 'run_tags', tags);
  await insert(connection, 'approvals', [...approvals.values()], ['status']);
  await insert(connection, 'writes', [...writes.values()], ['status']);
}

function isRoutine(run: RunState, event: JournalEvent): boolean {
  if (event.type !== 'call.prepared' && event.type !== 'call.finished') return false;
  return run.operations.get(event.data.operationId)?.effect === 'read' && statusOf(run) === 'running';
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
