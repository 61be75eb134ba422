import { sortedKeys } from '../../core/json.js';
import type { StoredReply } from '../../core/reply.js';
import type { RecordedCall, RecordedTool } from '../../core/schemas/cases.js';
import type { ContentRef } from '../../core/schemas/fields.js';
import type { Operation, RunState } from '../../core/state/run.js';
import type { ContentReader } from '../../trail/content.js';

/** What a fork or an evaluation's run is given in place of the world. It is stored with the run's start. */
export interface Playback {
  /** One with a `step` is given at that step, whatever today's rules say. The others go to the calls that match them. */
  calls: (RecordedCall & { step?: string; replaced?: true; contradicted?: true })[];
  /** For a live sub-agent: the calls that the top run was given by step. A write of its own may repeat one. */
  above?: Playback['calls'];
  /** By step. */
  replies: Record<string, StoredReply & { flaw?: string }>;
  /** The ids that those replies may cite, by the step that gave them. */
  ids: Record<string, string[]>;
  /** By agent. */
  serverTools: Record<string, RecordedTool[]>;
}

export const SIMULATED = '[simulated] This write was not sent. Go on as if it had succeeded.';
export const UNKNOWN_OUTCOME = 'Whether this write was made is not known.';

export const keyOf = ({ name, args }: Pick<RecordedCall, 'name' | 'args'>): string =>
  JSON.stringify([name, args], sortedKeys);

const parsed = new WeakMap<RunState['start'], Playback>();

export async function playbackOf(content: ContentReader, { id, start }: RunState): Promise<Playback> {
  const playback = parsed.get(start) ?? (await content.read<Playback>(id, start.content.playback as ContentRef));
  parsed.set(start, playback);
  return playback;
}

/** A sub-agent that starts anew has steps of its own. */
export function forChild({ calls, above, serverTools }: Playback, isLive: boolean): Playback {
  return {
    calls: calls.filter(({ step }) => step === undefined),
    above: isLive ? (above ?? calls.filter(({ step }) => step !== undefined)) : undefined,
    replies: {},
    ids: {},
    serverTools,
  };
}

export function citableIds({ operationId, records = [] }: Operation): string[] {
  const ids = records.flatMap(({ type, data }) =>
    type === 'mutation.recorded' ? [] : [data.id, ...('documents' in data ? data.documents.map(({ id }) => id) : [])],
  );
  return [operationId, ...ids];
}
