import type { EventOf } from '../schemas/events.js';
import type { GapKind } from '../schemas/fields.js';
import { isReconciling, type Operation, type RunState } from '../state/run.js';

/** Something that the runtime did not see. Its id stays the same for as long as it is open. */
export interface Gap {
  id: string;
  kind: GapKind;
  runId: string;
  operationId: string | null;
  why: string;
  exception?: EventOf<'exception.granted'>;
}

const WHY: Record<GapKind, string> = {
  no_outcome: 'A call has no known outcome.',
  contradicted: 'A late result contradicts how the write was settled.',
  unobserved_write: 'Nothing observed the state that the write left.',
  outside_network: 'The tool used the network outside the gateway.',
  bad_record: 'The tool gave a record that is not valid.',
  unconfined: 'The process ran without a sandbox.',
  sub_agent: 'A sub-agent that has ended has gaps of its own.',
  unavailable_content: 'Content is missing or damaged.',
};

/** For where it is not known what is lost, so that such a gap counts as open. */
export const ANY_LOST: ReadonlySet<string> = new Set(['']);

/** `lost` are the digests of content that cannot be read. */
export function gapsOf(run: RunState, lost?: ReadonlySet<string>): Gap[] {
  const exceptions = new Map(
    run.evidence.decisions.flatMap((event) =>
      event.type === 'exception.granted' && 'gap' in event.data.for ? [[event.data.for.gap, event] as const] : [],
    ),
  );
  const gaps: Gap[] = [];
  const add = (kind: GapKind, operation?: Operation): void => {
    const id = `${operation?.operationId ?? run.id}.${kind}`;
    const erased =
      kind === 'unavailable_content' &&
      run.erased.size > 0 &&
      `Its ${[...run.erased.keys()].join(' and ')} content is erased.`;
    const why = operation ? `${operation.name}: ${WHY[kind]}` : erased || WHY[kind];
    // One that was made for a sub-agent's gaps does not cover those that it has had since.
    const since = (kind === 'sub_agent' && operation?.child?.gapsSince) || 0;
    const exception = exceptions.get(id);
    gaps.push({
      id,
      kind,
      runId: run.id,
      operationId: operation?.operationId ?? null,
      why,
      exception: exception && exception.seq > since ? exception : undefined,
    });
  };
  if (run.start.data.process?.confined === false) add('unconfined');
  for (const operation of run.operations.values()) for (const kind of kindsOf(run, operation)) add(kind, operation);
  if (lost?.size) add('unavailable_content');
  return gaps;
}

export function openGaps(run: RunState, lost?: ReadonlySet<string>): Gap[] {
  return gapsOf(run, lost).filter(({ exception }) => !exception);
}

/** What a critical run that has ended tells its parent. */
export function leftGaps(run: RunState): string[] {
  return (run.end && run.start.data.critical ? openGaps(run) : []).flatMap(({ id, kind, operationId }) =>
    kind === 'sub_agent' ? (run.operations.get(operationId as string)?.child?.gaps as string[]) : id,
  );
}

/** Those that hold a critical run back: its own, and those of its relatives, since else it could hand a step to one. */
export function blockingGaps(line: RunState[], lost?: ReadonlySet<string>): string[] {
  return line.flatMap((run, index) => openGaps(run, index === 0 ? lost : undefined).map(({ id }) => id));
}

function kindsOf(run: RunState, operation: Operation): GapKind[] {
  const { status, effect, calls, records = [], reused, settlement, child } = operation;
  const kinds: GapKind[] = [];
  const isOut = run.end !== undefined && calls.some(({ finished }) => !finished);
  if (isOut || (status === 'unknown' && (run.end || !isReconciling(operation)))) kinds.push('no_outcome');
  if (run.contradicted.has(operation.operationId)) kinds.push('contradicted');
  // A settlement is itself a look at the target.
  if (status === 'succeeded' && effect !== 'read' && !reused && !settlement && !operation.played) {
    const last = calls.at(-1)?.prepared.callId;
    const mutations = records.filter((record) => record.type === 'mutation.recorded');
    const isObserved =
      mutations.length > 0 && mutations.every(({ data }) => data.after !== undefined || data.callId !== last);
    if (!isObserved || !mutations.some(({ data }) => data.after !== undefined)) kinds.push('unobserved_write');
  }
  for (const kind of ['outside_network', 'bad_record'] as const)
    if (calls.some(({ finished, late }) => finished?.unseen?.includes(kind) || late?.unseen?.includes(kind)))
      kinds.push(kind);
  if (child?.gaps?.length) kinds.push('sub_agent');
  return kinds;
}

/** The content that the run's evidence and writes rest on. */
export function evidenceRefs(run: RunState): string[] {
  const refs = Object.values(run.start.content);
  for (const { effect, input, result, records = [] } of run.operations.values()) {
    if (effect !== 'read') refs.push(input, ...(result ? [result] : []));
    for (const { content } of records) refs.push(...(Object.values(content) as typeof refs));
  }
  return refs.flatMap((ref) => ref?.digest ?? []);
}
