import type { Setup } from '../activities/channels/model/generate.js';
import { Transcripts } from '../activities/channels/model/transcript.js';
import { Ledger } from '../core/evidence/ledger.js';
import type { Message } from '../core/schemas/messages.js';
import type { Moment, Prompt } from '../core/schemas/replay.js';
import type { Operation } from '../core/state/run.js';
import { inDollars } from '../core/state/summary.js';
import type { Recording } from './recording.js';

async function promptOf(recording: Recording, operation: Operation): Promise<Prompt | null> {
  const prepared = recording.prepared(operation);
  if (operation.kind !== 'model' || !operation.setup || !prepared) return null;
  const before = await new Transcripts().through({ state: recording.state, content: recording }, operation.follows);
  const whole = before.messages.concat(recording.value<Message[]>(operation.input) ?? []);
  const trimmed = recording.value<(Message | [number, number])[]>(prepared.content.trimmed);
  const messages = trimmed?.flatMap((part) => (Array.isArray(part) ? whole.slice(...part) : [part])) ?? whole;
  return { model: operation.name, ...(recording.value(operation.setup) as Setup), messages };
}

export async function momentOf(recording: Recording, step: string): Promise<Moment> {
  const operation = recording.operationAt(step);
  const { operationId, kind, name, follows, seq, openedAt } = operation;
  const state = recording.until(seq - 1);
  const at = new Date(openedAt).toISOString();
  const below = recording.tree.slice(1).flatMap((one) => {
    const known = one.links.findLastIndex(({ event }) => event.time < at) + 1;
    return known > 0 ? [one.until(known)] : [];
  });
  const asking = kind === 'model' ? operation : recording.state.operations.get(follows ?? '');
  const artifacts = new Ledger([state, ...below]).index.latest.flatMap(({ event, number }) => {
    const record =
      event &&
      recording.tree
        .find((one) => one.state.id === event.runId)
        ?.value<{ name: string; sha256: string | null }>(event.content.record);
    return event && record ? [{ id: event.data.id, name: record.name, number, sha256: record.sha256 }] : [];
  });
  return {
    ...{ runId: state.id, step, at, artifacts },
    operation: {
      operationId,
      kind,
      name,
      args: kind === 'model' ? undefined : recording.value(recording.proposed(operation)),
    },
    prompt: asking ? await promptOf(recording, asking) : null,
    budget: inDollars(state.budget),
    usage: inDollars(state.usage),
    approvals: [...state.approvals].map(([id, { request, status }]) => ({
      id,
      tool: request.data.name,
      scope: request.data.scope,
      status,
    })),
  };
}
