import type { Shown } from '../decisions/policy.js';
import { criteriaOf, criterionId, type Task } from '../definitions/evidence.js';
import { gapsOf } from '../evidence/gaps.js';
import { Ledger } from '../evidence/ledger.js';
import { standingOf } from '../evidence/tasks.js';
import type { ContentRef } from '../schemas/fields.js';
import type { Report } from '../schemas/report.js';
import type { ProcessView, RunSummary } from '../schemas/views.js';
import { isErased } from '../state/retention.js';
import { branchOf, type Operation, type RunState } from '../state/run.js';
import { inDollars, summarize } from '../state/summary.js';
import { addTokens, NO_TOKENS } from '../state/tokens.js';
import { operationSections } from './operations.js';
import { decided, type Reader, read } from './reader.js';
import { recordSections } from './records.js';

const NOTICE =
  'A verdict compares the records that a claim cites with its kind. It says nothing of whether the prose means what those records show.';

/**
 * On a run and its descendants. `tree` begins at the root, since any run's write can make a check stale.
 * `lost` has, for each run, the content that cannot be read.
 */
export function reportOn(
  runId: string,
  tree: RunState[],
  reader: Reader,
  lost: Map<string, ReadonlySet<string>>,
  now: number,
): Report {
  const runs = branchOf(tree, runId);
  const [run, ...below] = runs as [RunState, ...RunState[]];
  const ledger = new Ledger(tree);
  const [recorded, made] = [recordSections(ledger, runs, reader), operationSections(runs, reader)];
  const summary = (one: RunState): RunSummary => ({ ...summarize(one), initiator: reader.name(one.start.actor) });
  const value = <T>(ref: ContentRef | undefined): T | null =>
    ref && isErased(run, ref) ? ('[erased]' as T) : (read<T>(reader, run.id, ref) ?? null);
  const { data, content, time: startedAt } = run.start;
  const process = read<ProcessView>(reader, run.id, content.process) ?? null;
  const ended = (run.end?.event.content ?? {}) as Record<string, ContentRef | undefined>;
  return {
    run: summary(run),
    mandate: {
      ...{ input: value(content.input), context: value(content.context), versions: data.versions },
      ...{ critical: data.critical ?? false, undoes: data.undoes ?? null },
      process: process && { ...process, ...data.process, startedAt },
    },
    subRuns: below.map(summary),
    tasks: runs.flatMap((one) => tasksOf(ledger, one, reader)),
    ...recorded,
    ...made,
    sources: [...recorded.sources, ...made.sources].sort(byTime),
    effects: made.effects.sort(byTime),
    approvals: runs.flatMap((one) => approvalsOf(one, reader, now)),
    cost: usageOf(ledger, [...run.operations.values()]),
    gaps: runs
      .flatMap((one) => gapsOf(one, lost.get(one.id)))
      .map(({ exception, ...gap }) => ({ ...gap, exception: exception ? decided(reader, exception) : null })),
    answer: { source: 'agent', output: value(run.output), error: value(ended.error ?? ended.reason) },
    notice: NOTICE,
  };
}

function byTime(a: { at: string }, b: { at: string }): number {
  return a.at === b.at ? 0 : a.at < b.at ? -1 : 1;
}

function tasksOf(ledger: Ledger, run: RunState, reader: Reader): Report['tasks'] {
  const described = read<Task[]>(reader, run.id, run.start.content.tasks) ?? [];
  return (run.start.data.tasks ?? []).map((task, index) => {
    const { status, criteria } = standingOf(ledger, run, task);
    const named = described[index] ? criteriaOf(described[index]) : task.criteria;
    return {
      ...{ runId: run.id, name: task.name, description: described[index]?.description ?? null, status },
      usage: usageOf(
        ledger,
        [...run.operations.values()].filter((operation) => operation.task === task.name),
      ),
      criteria: criteria.map(({ status, recordId = null, decision }, at) => ({
        id: criterionId(task.name, named[at] as (typeof named)[number]),
        status,
        recordId,
        decision: decision ? decided(reader, decision) : null,
      })),
    };
  });
}

/** Of some operations, and of the sub-agents that they started. */
function usageOf(ledger: Ledger, operations: Operation[]): Report['cost'] {
  const usage = { steps: 0, calls: 0, retries: 0, tokens: 0, nanoUsd: 0, unpriced: 0, durationMs: 0, ...NO_TOKENS };
  for (const { calls, child } of operations) {
    for (const operation of ledger.runs.get(child?.runId ?? '')?.operations.values() ?? []) operations.push(operation);
    usage.steps++;
    usage.calls += calls.length;
    usage.retries += Math.max(0, calls.length - 1);
    for (const { finished, late } of calls) {
      addTokens(usage, late?.usage ?? finished?.usage);
      usage.tokens += finished?.cost.tokens ?? 0;
      usage.nanoUsd += finished?.cost.nanoUsd ?? 0;
      usage.unpriced += Number(finished?.cost.nanoUsd === null);
      usage.durationMs += finished?.durationMs ?? 0;
    }
  }
  return inDollars(usage);
}

function approvalsOf({ id: runId, approvals }: RunState, reader: Reader, now: number): Report['approvals'] {
  return [...approvals].map(([id, { request, status, votes, decision, expiresAt }]) => ({
    ...{ id, runId, tool: request.data.name, scope: request.data.scope },
    status: status === 'pending' && now >= expiresAt ? 'expired' : status,
    summary: read<Shown>(reader, runId, request.content.shown)?.summary ?? null,
    decisions: [
      ...new Set([...(request.type === 'approval.granted' ? [request] : votes), ...(decision ? [decision] : [])]),
    ].map((event) => decided(reader, event)),
  }));
}
