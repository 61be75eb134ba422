import type { EventOf } from '../schemas/events.js';
import type { RunState } from '../state/run.js';
import type { Ledger } from './ledger.js';
import { checkStatus } from './verdicts.js';

type Planned = NonNullable<EventOf<'run.started'>['data']['tasks']>[number];
type Decision = RunState['evidence']['decisions'][number];

export const criterionStatuses = ['met', 'excepted', 'failed', 'stale', 'open'] as const;
export const taskStatuses = ['done', 'done_with_exceptions', 'failed', 'open'] as const;

export interface Standing {
  status: (typeof criterionStatuses)[number];
  /** The artifact or check that it goes by. */
  recordId?: string;
  decision?: Decision;
}

/** A task's status follows from what was recorded and what people decided. There is no way to set it. */
export function standingOf(
  ledger: Ledger,
  run: RunState,
  task: Planned,
): { status: (typeof taskStatuses)[number]; criteria: Standing[] } {
  // A person decides about what is there. Once that has changed, they have not decided about it.
  const stands = (decision: Decision): boolean => ledger.changedSince(decision).length === 0;
  const criteria = task.criteria.map((criterion, index): Standing => {
    const own = ofCriterion(ledger, run, task, criterion, stands);
    const exception = run.evidence.decisions.findLast(
      ({ type, data }) =>
        type === 'exception.granted' &&
        'task' in data.for &&
        data.for.task === task.name &&
        data.for.criterion === index,
    );
    return own.status !== 'met' && exception && stands(exception)
      ? { ...own, status: 'excepted', decision: exception }
      : own;
  });
  const has = (...statuses: Standing['status'][]): boolean => criteria.some(({ status }) => statuses.includes(status));
  const status = has('failed')
    ? 'failed'
    : has('stale', 'open')
      ? 'open'
      : has('excepted')
        ? 'done_with_exceptions'
        : 'done';
  return { status, criteria };
}

function ofCriterion(
  ledger: Ledger,
  run: RunState,
  task: Planned,
  { kind, name }: Planned['criteria'][number],
  stands: (decision: Decision) => boolean,
): Standing {
  if (kind === 'artifact') {
    const version = ledger.latest(name);
    return version?.digest && version.isMade ? { status: 'met', recordId: version.event?.data.id } : { status: 'open' };
  }
  if (kind === 'check') {
    const check = ledger.index.checks.get(name);
    const status = check && checkStatus(ledger, check);
    return { status: status === 'passed' ? 'met' : (status ?? 'open'), recordId: check?.data.id };
  }
  const decision = run.evidence.decisions.findLast(
    ({ type, data }) => type === 'task.signed' && data.task === task.name && data.role === name,
  );
  return { status: !decision ? 'open' : stands(decision) ? 'met' : 'stale', decision };
}
