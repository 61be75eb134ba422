import type { JournalEvent } from '../schemas/events.js';
import { isResolved, type RunState, type Streak } from './run.js';

/**
 * The part of the fold that watches for a run going in circles. A result never seen before is progress, and ends
 * every streak of results. A tool's success ends its streaks of errors. A person's word ends them all.
 */
export function applyToStreaks(run: RunState, event: JournalEvent): void {
  // A message that came early is read after the answer to the one before it.
  const hears = event.type === 'message.received' || event.type === 'message.answered';
  if (hears || (event.type === 'run.resumed' && run.pause?.type === 'breaker.tripped')) {
    run.streaks.clear();
  }
  if (!('echo' in event.data) || event.data.echo === undefined) return;
  const { echo, operationId } = event.data;
  const operation = run.operations.get(operationId);
  if (!operation || !isResolved(operation)) return;

  const succeeded = operation.status === 'succeeded';
  const isNew = !run.echoes.has(echo);
  run.echoes.add(echo);
  for (const [key, { cause, name }] of run.streaks) {
    if (cause === 'same_result' ? isNew : succeeded && name === operation.name) run.streaks.delete(key);
  }
  const streak: Streak = run.streaks.get(echo) ?? {
    cause: succeeded ? 'same_result' : 'same_error',
    name: operation.name,
    operations: [],
  };
  // Calls of one reply were made without knowing each other's result, so they count once.
  if (!operation.follows || operation.follows !== streak.operations.at(-1)?.follows) streak.operations.push(operation);
  run.streaks.set(echo, streak);
}
