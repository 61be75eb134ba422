import { gunzipSync } from 'node:zlib';
import proto from '@temporalio/proto';
import { limits } from '../../core/limits.js';
import { ACTIVITY_PREFIX, type Position } from '../../core/protocol.js';

type Payloads = proto.temporal.api.common.v1.IPayloads | null | undefined;

export type History = proto.temporal.api.history.v1.IHistory;

/** `json` is the content of a `history.archived` event. */
export function historyIn(json: string): proto.temporal.api.history.v1.History {
  return proto.temporal.api.history.v1.History.decode(
    gunzipSync(Buffer.from(JSON.parse(json).data, 'base64'), { maxOutputLength: limits.exportLineBytes }),
  );
}

/** The journal positions that a workflow was told of by the gate. A signal's are anyone's word, and left out. */
export function positionsIn(json: string): { events: number; positions: Position[] } {
  const { events } = historyIn(json);
  const ours = new Set(
    events
      .filter((event) => event.activityTaskScheduledEventAttributes?.activityType?.name?.startsWith(ACTIVITY_PREFIX))
      .map(({ eventId }) => String(eventId)),
  );
  const told = events.flatMap((event): Payloads[] => {
    const { activityTaskCompletedEventAttributes: activity, markerRecordedEventAttributes: marker } = event;
    const isOurMarker = text(marker?.details?.data?.payloads?.[0]?.data).includes(`"${ACTIVITY_PREFIX}`);
    return [
      event.workflowExecutionStartedEventAttributes?.input,
      event.workflowExecutionCompletedEventAttributes?.result,
      ours.has(String(activity?.scheduledEventId)) ? activity?.result : undefined,
      isOurMarker ? marker?.details?.result : undefined,
    ];
  });
  const positions = told
    .flatMap((one) => one?.payloads ?? [])
    .flatMap(({ metadata, data }): Position[] => {
      // An encrypted payload has its position beside it.
      const at = metadata?.at
        ? JSON.parse(text(metadata.at))
        : text(metadata?.encoding) === 'json/plain'
          ? JSON.parse(text(data))?.at
          : undefined;
      return at ? [{ seq: Number(at.seq), hash: String(at.hash) }] : [];
    });
  return { events: events.length, positions };
}

function text(bytes: Uint8Array | null | undefined): string {
  return Buffer.from(bytes ?? []).toString();
}
