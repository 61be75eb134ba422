import { divergedRecheckMs } from '../../core/decisions/admission.js';
import { type RunStart, type Verdict, WAKE_ON_RESUME } from '../../core/protocol.js';
import { appendDivergence } from '../../trail/acts/restore.js';
import { timeOf } from '../../trail/ids.js';
import type { Journal } from '../../trail/journal/journal.js';

/**
 * The journal lacks what the workflow has seen, as after a restore. It cannot say which writes were made, so
 * nothing more is sent. The workflow keeps its position, and goes on if the right journal comes back.
 */
export function diverge(journal: Journal, { runId, at }: RunStart): Promise<Verdict<never>> {
  return journal.transact({ runs: [runId] }, (transaction): Verdict<never> => {
    const run = transaction.runs.has(runId) ? transaction.run(runId) : undefined;
    if (run?.state.end) return { kind: 'stop', at };
    if (run) appendDivergence(run, at);
    // Without the run, its age is all that is known.
    const since = run?.state.pause ? Date.parse(run.state.pause.time) : timeOf(runId);
    return { kind: 'wait', on: WAKE_ON_RESUME, forMs: divergedRecheckMs(since, transaction.now), at };
  });
}
