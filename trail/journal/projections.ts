import type { JournalEvent } from '../../core/schemas/events.js';
import { headOf, isResolved, type Operation, type RunState, statusOf } from '../../core/state/run.js';
import { summarize } from '../../core/state/summary.js';
import { type Connection, insert } from '../store/database.js';
import type { Tables } from '../store/tables.js';
import { callRows } from './project-calls.js';

export const labelTag = (keyAndValue: string): string => `label:${keyAndValue}`;
export const underTag = (ancestor: string): string => `under:${ancestor}`;
export const undoesTag = (runId: string): string => `undoes:${runId}`;
export const forksTag = (runId: string): string => `forks:${runId}`;
export const usedTag = (figure: string): string => `used:${figure}`;
export const subjectTag = (digest: string): string => `subject:${digest}`;

/** While a run only reads, its row is renewed no more often than this. Its status is never behind. */
const REFRESH_MS = 1000;
const refreshed = new WeakMap<RunState, { at: number; status: string; next: number }>();

export type Change = { event: JournalEvent; run: RunState };

/** Brings the look-up tables up to the state that some events led to. Each row is a function of a run's state. */
export async function project(connection: Connection, events: Change[]): Promise<void> {
  const runs = new Set(events.filter(({ event, run }) => !mayLag(run, event)).map(({ run }) => run));
  const [{ run_tags, approvals, writes }, { calls, resources }] = [rowsOf(events), callRows(events)];
  for (const run of runs) refreshed.set(run, { at: run.updatedAt, status: statusOf(run), next: run.hashes.length + 1 });
  // A column that is in an index costs a write even if it stays the same.
  const [open, ended] = [false, true].map((hasEnded) =>
    [...runs].filter(({ end }) => Boolean(end) === hasEnded).map(runRow),
  ) as [Tables['runs'][], Tables['runs'][]];
  await insert(connection, 'runs', open, ['paused', 'status', 'seq', 'hash', 'summary']);
  await insert(connection, 'runs', ended, ['paused', 'status', 'seq', 'hash', 'summary', 'ended_at', 'erased']);
  await insert(connection, 'run_tags', run_tags);
  await insert(connection, 'approvals', approvals, ['status']);
  await insert(connection, 'writes', writes, ['status', 'fingerprint', 'as_given', 'rank']);
  await insert(connection, 'calls', calls, ['vendor_request_id']);
  await insert(connection, 'resources', resources, ['resource']);
}

export function rowsOf(events: Change[]): { [Table in 'run_tags' | 'approvals' | 'writes']: Tables[Table][] } {
  const tags: Tables['run_tags'][] = [];
  const approvals = new Map<string, Tables['approvals']>();
  const writes = new Map<string, Tables['writes']>();
  for (const { event, run } of events) {
    const place = { tenant: event.tenant, run_id: run.id };
    const touched = touchedBy(run, event);
    if (event.type === 'run.started') tags.push(...tagsOf(run).map((tag) => ({ ...place, tag })));
    for (const id of touched.approvals) {
      const approval = run.approvals.get(id);
      if (approval) approvals.set(id, { id, ...place, status: approval.status, expires_at: approval.expiresAt });
    }
    for (const id of touched.operations) {
      const operation = run.operations.get(id);
      if (operation && operation.effect !== 'read') writes.set(id, { id, ...place, ...writeRow(run, operation) });
    }
  }
  return { run_tags: tags, approvals: [...approvals.values()], writes: [...writes.values()] };
}

function mayLag(run: RunState, event: JournalEvent): boolean {
  const last = refreshed.get(run);
  // A gap in the numbers means that another process has written the row since.
  if (last?.status !== 'running' || last.next++ !== event.seq || run.updatedAt - last.at >= REFRESH_MS) return false;
  if (event.type !== 'call.prepared' && event.type !== 'call.finished') return false;
  return run.operations.get(event.data.operationId)?.effect === 'read' && statusOf(run) === 'running';
}

function touchedBy(run: RunState, event: JournalEvent): { approvals: Iterable<string>; operations: Iterable<string> } {
  if (event === run.end?.event) return { approvals: run.approvals.keys(), operations: run.operations.keys() };
  const { approvalId, operationId } = event.data as { approvalId?: string; operationId?: string };
  const cancelled = event.type === 'call.late' && run.operations.get(event.data.operationId)?.approval;
  if (cancelled) return { approvals: [cancelled.request.data.approvalId], operations: [event.data.operationId] };
  const replaced = event.type === 'approval.requested' ? event.data.replaces?.approvalId : undefined;
  return {
    approvals: approvalId && event.type.startsWith('approval.') ? [approvalId, replaced ?? approvalId] : [],
    operations: operationId ? [operationId] : [],
  };
}

function tagsOf({ start: { data } }: RunState): string[] {
  const labels = Object.entries(data.labels).map(([key, value]) => labelTag(`${key}=${value}`));
  return [
    ...labels,
    ...data.subjects.map(subjectTag),
    ...data.ancestors.map(underTag),
    ...(data.playback?.of ? [forksTag(data.playback.of)] : []),
    ...(data.undoes ? [undoesTag(data.undoes)] : []),
  ];
}

function writeRow(
  run: RunState,
  operation: Operation,
): Pick<Tables['writes'], 'status' | 'fingerprint' | 'as_given' | 'rank'> {
  const {
    status,
    calls: [first],
  } = operation;
  const counts = !isResolved(operation) || status === 'succeeded' || run.contradicted.has(operation.operationId);
  return {
    status,
    fingerprint: (counts && first?.prepared.write?.fingerprint) || null,
    as_given: (counts && first?.prepared.write?.asGiven) || null,
    rank: isResolved(operation) ? (first?.startedAt ?? 0) : Number.MAX_SAFE_INTEGER,
  };
}

export function runRow(run: RunState): Tables['runs'] {
  const summary = summarize(run);
  return {
    id: run.id,
    tenant: summary.tenant,
    agent: summary.agent,
    initiator: run.start.initiator,
    work: summary.work,
    launch_key: run.start.data.launch?.key ?? null,
    started_at: Date.parse(summary.startedAt),
    status: summary.status,
    ...headOf(run),
    summary: JSON.stringify(summary),
    purpose: summary.purpose,
    via: run.start.actor.via ?? null,
    ended_at: summary.endedAt ? Date.parse(summary.endedAt) : null,
    erased: run.erased.size,
    paused: Number(run.pause !== undefined && !run.end),
  };
}
