import type { Setup } from '../activities/channels/model/generate.js';
import { problemOf } from '../activities/channels/model/transcript.js';
import { citableIds, type Playback, UNKNOWN_OUTCOME } from '../activities/playback/playback.js';
import type { Agent } from '../core/definitions/agent.js';
import { type CheckRecord, OWN_WORDS } from '../core/definitions/evidence.js';
import { isMcpServer } from '../core/definitions/mcp-tools.js';
import { LedgerunError } from '../core/errors.js';
import { isOwnWords } from '../core/evidence/verdicts.js';
import type { StoredReply } from '../core/reply.js';
import type { RecordedCall, RecordedTool } from '../core/schemas/cases.js';
import type { ContentRef } from '../core/schemas/fields.js';
import { inDoubt, type Operation } from '../core/state/run.js';
import type { Recording } from './recording.js';

/** Denials that came from outside the agent's definition, and so are part of what the world answered. */
const ANSWERS = [undefined, 'denied', 'withdrawn', 'expired'];

/** Steps before `at` are given as they were. From there on, a call gets a recorded answer only if it matches one. */
export async function playbackFrom(
  recording: Recording,
  at: Operation | undefined,
  replacement?: { result: unknown },
): Promise<Playback> {
  const playback: Playback = { calls: [], replies: {}, ids: {}, serverTools: {} };
  if (replacement && at?.kind === 'model')
    throw new LedgerunError(
      'invalid',
      `Step ${at.step} is a model call. Name a tool's step to give it another result.`,
    );
  for (const one of recording.tree) {
    const { state } = one;
    for (const operation of state.operations.values()) {
      const { step, kind, status, denial, played, setup } = operation;
      const isFixed = one === recording && at !== undefined && operation.seq < at.seq;
      if (setup) playback.serverTools[state.start.data.agent] = serverToolsOf(one, undefined, setup);
      if (isFixed) playback.ids[step] = citableIds(operation);
      if (kind === 'model') {
        if (isFixed && status === 'succeeded')
          playback.replies[step] = {
            ...(one.value(operation.result) as StoredReply),
            flaw: one.value(operation.error),
          };
      } else if (replacement && operation === at) {
        playback.calls.push({
          name: operation.name,
          args: one.value(one.proposed(operation)),
          ...replacement,
          step,
          replaced: true,
        });
      } else if (!isOwnWords(state, operation)) {
        const hasEnded = ['succeeded', 'failed', 'denied'].includes(status) || inDoubt(operation);
        const isAnswer =
          kind === 'tool' && ANSWERS.includes(denial) && played !== 'simulated' && played !== 'not_recorded';
        if (hasEnded && (isFixed || isAnswer))
          playback.calls.push({
            ...(await recordedCall(one, operation)),
            ...(isFixed && { step }),
            ...(state.contradicted.has(operation.operationId) && { contradicted: true }),
          });
      }
    }
  }
  return playback;
}

async function recordedCall(recording: Recording, operation: Operation): Promise<RecordedCall> {
  const { name, status, result } = operation;
  const error =
    status === 'succeeded'
      ? undefined
      : status === 'unknown'
        ? UNKNOWN_OUTCOME
        : await problemOf({ state: recording.state, content: recording }, operation);
  const records = recordsOf(recording, operation);
  return {
    name,
    args: recording.value(operation.input),
    asked: operation.edit && recording.value(recording.proposed(operation)),
    result: error ? undefined : recording.value(result),
    error,
    records: records.length > 0 ? records : undefined,
  };
}

/** A change of state is left out, since none is made. */
function recordsOf(recording: Recording, { records = [] }: Operation): NonNullable<RecordedCall['records']> {
  return records.flatMap((event): NonNullable<RecordedCall['records']> => {
    if (event.type === 'check.recorded') return [{ check: recording.value(event.content.record) as CheckRecord }];
    if (event.type === 'artifact.recorded') {
      const { name, label, sha256 } = recording.value(event.content.record) as {
        name: string;
        label?: string;
        sha256: string | null;
      };
      return [{ artifact: { name, version: label, ...(sha256 ? { sha256 } : { content: null }) } }];
    }
    if (event.type !== 'retrieval.recorded') return [];
    const record = recording.value(event.content.record) as { source: string; documents: { name: string }[] };
    const texts = recording.value(event.content.texts) as (string | null)[];
    const documents = record.documents.map((one, index) => ({
      ...one,
      text: texts[index] ?? undefined,
      whole: event.data.documents[index]?.whole,
    }));
    return [{ retrieval: { ...record, documents } }];
  });
}

/** The tools that a model was offered by MCP servers. One that was never called is taken for a write. */
export function serverToolsOf(recording: Recording, agent: Agent | undefined, setup: ContentRef): RecordedTool[] {
  const { start, operations, listed } = recording.state;
  if (agent ? !agent.tools?.some(isMcpServer) : listed.size === 0 && !start.data.playback) return [];
  const { agents = [] } = recording.value(start.content.definition) as Pick<Agent, 'agents'>;
  const isOwn = (name: string): boolean =>
    Object.hasOwn(start.data.tools, name) || OWN_WORDS.includes(name) || agents.some((one) => one.name === name);
  return ((recording.value(setup) as Setup).tools ?? []).flatMap((tool) => {
    if (tool.type !== 'function' || isOwn(tool.name)) return [];
    const effect = [...operations.values()].find(({ name }) => name === tool.name)?.effect ?? 'irreversible';
    return [{ name: tool.name, description: tool.description ?? '', inputSchema: { ...tool.inputSchema }, effect }];
  });
}
