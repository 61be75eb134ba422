import type { JournalEvent } from '../schemas/events.js';
import type { RecordEvent } from '../schemas/evidence-events.js';
import type { Operation, RunState } from './run.js';

/** The part of the fold that collects evidence. `core/evidence` draws the conclusions. */
export function applyToEvidence(run: RunState, event: JournalEvent): void {
  const { evidence } = run;
  switch (event.type) {
    case 'artifact.recorded':
      evidence.artifacts.set(event.data.name, event);
      break;
    case 'retrieval.recorded':
      for (const { id, name } of event.data.documents) {
        evidence.documents.delete(name);
        evidence.documents.set(name, { id, seq: event.seq });
        evidence.records.set(id, event);
      }
      break;
    case 'task.begun':
      evidence.task = event.data.task;
      break;
    case 'task.signed':
    case 'exception.granted':
      evidence.decisions.push(event);
      return;
    case 'undo.disproved':
      (run.operations.get(event.data.operationId) as Operation).undone = undefined;
      return;
    case 'operation.undone':
      (run.operations.get(event.data.operationId) as Operation).undone = event;
      return;
  }
  if (!('id' in event.data)) return;
  const operation = run.operations.get(event.data.operationId) as Operation;
  operation.records ??= [];
  operation.records.push(event as RecordEvent);
  evidence.records.set(event.data.id, event as RecordEvent);
}
