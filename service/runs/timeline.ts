import { gapsOf } from '../../core/evidence/gaps.js';
import { Ledger } from '../../core/evidence/ledger.js';
import { standingOf } from '../../core/evidence/tasks.js';
import { verdictOn } from '../../core/evidence/verdicts.js';
import type { Timeline } from '../../core/schemas/overview.js';
import { isResolved, type RunState } from '../../core/state/run.js';
import { type Context, readTree } from '../context.js';

/** Every operation of a run and its descendants, without content, so that a long run is one small answer. */
export async function getTimeline(context: Context, runId: string): Promise<Timeline> {
  const drawn = await readTree(context, runId, (runs) => {
    const byId = new Map(runs.map((run) => [run.id, run]));
    const gaps = runs.flatMap((run) => gapsOf(run)).filter(({ exception }) => !exception);
    const ledger = new Ledger(runs);
    const claims = runs.flatMap(({ evidence }) =>
      [...evidence.records.values()].filter((record) => record.type === 'claim.made'),
    );
    const tasks = runs.flatMap((run) =>
      (run.start.data.tasks ?? []).map((task) => standingOf(ledger, run, task).status),
    );
    return {
      doubtfulClaims: claims.filter((claim) => verdictOn(ledger, claim.runId, claim.data).verdict !== 'supported')
        .length,
      unfinishedTasks: tasks.filter((status) => status === 'open' || status === 'failed').length,
      gaps: gaps.length,
      rows: rowsOf(byId, runs[0] as RunState, 0, new Set(gaps.map(({ operationId }) => operationId))),
    };
  });
  return { sealed: (await context.trail.log.lastLeaf(runId, Number.MAX_SAFE_INTEGER))?.seq ?? 0, ...drawn };
}

function rowsOf(runs: Map<string, RunState>, run: RunState, depth: number, gaps: Set<string | null>): Timeline['rows'] {
  return [...run.operations.values()].flatMap((operation) => {
    const { operationId: id, step, kind, name, status, openedAt: start, seq, played, child, closedAt } = operation;
    const marks: Timeline['rows'][number]['marks'] = played ? [played] : [];
    if (gaps.has(id)) marks.push('gap');
    if (operation.calls.some(({ finished }) => finished?.cost.nanoUsd === null)) marks.push('unpriced');
    const calls = operation.calls.map(({ startedAt, finished }): Timeline['rows'][number]['calls'][number] => [
      startedAt,
      finished ? startedAt + finished.durationMs : null,
      finished?.outcome ?? null,
    ]);
    const below = runs.get(child?.runId ?? '');
    return [
      {
        id,
        runId: run.id,
        depth,
        step,
        kind,
        name,
        status,
        start,
        end: isResolved(operation) ? (closedAt ?? start) : null,
        calls,
        seq,
        marks,
      },
      ...(below ? rowsOf(runs, below, depth + 1, gaps) : []),
    ];
  });
}
