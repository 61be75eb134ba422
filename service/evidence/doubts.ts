import { openGaps } from '../../core/evidence/gaps.js';
import { type Check, Ledger } from '../../core/evidence/ledger.js';
import { checkStatus } from '../../core/evidence/verdicts.js';
import type { EventOf } from '../../core/schemas/events.js';
import type { ApprovalView } from '../../core/schemas/views.js';
import type { RunState } from '../../core/state/run.js';
import { Viewer } from '../access/viewer.js';
import type { Context } from '../context.js';

/** What an approver should know of the evidence so far, in the whole tree of runs. */
export interface Doubts {
  gaps: string[];
  checks: { check: Check; status: string }[];
  exceptions: EventOf<'exception.granted'>[];
}

const LISTED = 20;

export function doubtsOf(tree: RunState[]): Doubts {
  const ledger = new Ledger(tree);
  const checks = [...ledger.index.checks.values()].map((check) => ({ check, status: checkStatus(ledger, check) }));
  return {
    gaps: tree.flatMap((run) => openGaps(run)).map(({ why }) => why),
    checks: checks.filter(({ status }) => status !== 'passed'),
    exceptions: tree
      .flatMap(({ evidence }) => evidence.decisions)
      .filter((event) => event.type === 'exception.granted'),
  };
}

export async function describeDoubts(
  context: Context,
  mayDecide: boolean,
  doubts: Doubts | undefined,
): Promise<Pick<ApprovalView, 'missingEvidence' | 'exceptions'>> {
  const { identities } = context.trail;
  const of = ({ runId }: { runId: string }): Promise<Viewer> => Viewer.of(context, runId, mayDecide);
  const { gaps = [], checks = [], exceptions = [] } = doubts ?? {};
  const unmet = checks.slice(0, LISTED).map(async ({ check, status }) => {
    const record = await (await of(check)).value<{ name: string }>(check.content.record);
    const name = typeof record === 'string' ? record : record?.name;
    return `The check ${name} ${status === 'stale' ? 'ran on an older version' : 'failed'}.`;
  });
  const accepted = exceptions.slice(-LISTED).map(async (exception) => {
    const { actor, data, content: refs } = exception;
    const subject = 'gap' in data.for ? data.for.gap : `a criterion of ${data.for.task}`;
    return `${(await identities.name(actor)).name} accepted ${subject}: ${await (await of(exception)).value<string>(refs.reason)}`;
  });
  const counts = new Map<string, number>();
  for (const why of gaps) counts.set(why, (counts.get(why) ?? 0) + 1);
  const open = [...counts].map(([why, count]) => (count > 1 ? `${why} (${count} times)` : why));
  return { missingEvidence: [...(await Promise.all(unmet)), ...open], exceptions: await Promise.all(accepted) };
}
