import { defaultBudget } from '../../core/decisions/budget.js';
import { LedgerunError } from '../../core/errors.js';
import type { OperationRef } from '../../core/schemas/fields.js';
import type { UndoRequest } from '../../core/schemas/requests.js';
import type { RunView } from '../../core/schemas/views.js';
import { isResolved, type RunState } from '../../core/state/run.js';
import { inheritedFrom, launchOf } from '../../trail/acts/start.js';
import { actorOf } from '../../trail/identities.js';
import { newId } from '../../trail/ids.js';
import { erasedError } from '../../trail/journal/run-cache.js';
import { Viewer } from '../access/viewer.js';
import { type Context, readTree, requirePerson } from '../context.js';
import { readRunView, snapshot } from '../runs/views.js';

/** Starts a run that makes a plan, asks for its approval, and then reverses the writes. */
export async function undo(context: Context, runId: string, { operation, reason }: UndoRequest): Promise<RunView> {
  const { trail, caller, catalog } = context;
  const { start, writes } = await readTree(context, runId, (runs) => ({
    start: (runs[0] as RunState).start,
    writes: writesOf(runs, operation),
  }));
  // The plan shows what was written.
  if ((await Viewer.of(context, runId)).requireReader().run.erased.has('evidence')) throw erasedError(runId);
  requirePerson(caller, 'Undoing');
  const listed = catalog.agents.get(start.data.agent);
  if (!listed)
    throw new LedgerunError(
      'conflict',
      `The config no longer has agent ${start.data.agent}, whose tools know the way back. Put it back.`,
    );

  const data = {
    ...inheritedFrom(start),
    ...{ agent: start.data.agent, versions: listed.versions, tools: listed.tools, idleTimeoutMs: null, stream: false },
    budget: { ...defaultBudget, steps: writes.length + 1, errors: undefined },
    ancestors: [],
    undoes: runId,
  };
  const values = {
    input: reason ?? `Undo ${operation ?? runId}.`,
    definition: listed.definition,
    subjects: await trail.content.readOptional(runId, start.content.subjects),
    undoes: writes,
  };
  const identity = { tenant: caller.tenant, runId: newId('run'), initiator: caller.id, work: start.work };
  const started = await trail.journal.transact({ runs: [identity.runId], fresh: identity.runId }, (transaction) => {
    if (transaction.runs.has(identity.runId)) return snapshot(transaction.run(identity.runId).state);
    const run = transaction.start(identity, actorOf(caller), data, values);
    run.enqueue({ kind: 'start', ...launchOf(run.state) });
    return snapshot(run.state);
  });
  return readRunView(context, started);
}

/** Those that have, or may have, taken place, the last one first. */
function writesOf(runs: RunState[], only: string | undefined): OperationRef[] {
  const [top] = runs as [RunState];
  if (!only && !top.end)
    throw new LedgerunError('conflict', `${top.id} is still going. Revoke it first, or name one operation.`);
  const writes = runs.flatMap(({ id: runId, operations, contradicted }) =>
    [...operations.values()].flatMap((operation) => {
      const { operationId, effect, status, calls, records, undone } = operation;
      const last = calls.at(-1);
      const counts =
        effect !== 'read' &&
        last &&
        (status === 'succeeded' || !isResolved(operation) || contradicted.has(operationId)) &&
        (only ? operationId === only : !undone);
      // Calls that were out together took their turns at a target in the order of their records.
      const ended = records?.at(-1) ?? { time: new Date(last?.startedAt ?? 0).toISOString(), seq: last?.seq ?? 0 };
      return counts ? [{ runId, operationId, time: ended.time, seq: ended.seq }] : [];
    }),
  );
  if (writes.length === 0)
    throw new LedgerunError(
      'conflict',
      `${only ?? top.id} has made no write that could be undone. See: ledgerun report ${top.id}`,
    );
  return writes
    .sort((a, b) => b.time.localeCompare(a.time) || b.seq - a.seq)
    .map(({ runId, operationId }) => ({ runId, operationId }));
}
