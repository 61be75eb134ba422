import { EventSourceParserStream } from 'eventsource-parser/stream';
import { isLedgerunError, LedgerunError } from '../core/errors.js';
import type { EventView } from '../core/schemas/views.js';
import { type ClientOptions, request } from './http.js';

export interface FollowOptions {
  /** The `seq` of the last event that you have. */
  after?: number;
  signal?: AbortSignal;
}

const RECONNECT_MS = 500;
const GIVE_UP_MS = 120_000;

/** Yields each event once and in order until the run ends, also across a restart of the server. */
export async function* follow(client: ClientOptions, path: string, options: FollowOptions): AsyncGenerator<EventView> {
  const { signal } = options;
  let after = options.after ?? 0;
  let heardAt: number | undefined;
  for (;;) {
    try {
      const response = await request(client, path, { query: { after }, signal });
      const body = response.body as ReadableStream<Uint8Array<ArrayBuffer>>;
      try {
        for await (const message of body
          .pipeThrough(new TextDecoderStream())
          .pipeThrough(new EventSourceParserStream())) {
          if (message.event === 'end') return;
          const event = JSON.parse(message.data) as EventView;
          after = event.seq;
          yield event;
        }
      } finally {
        heardAt = Date.now();
      }
    } catch (error) {
      signal?.throwIfAborted();
      if (heardAt === undefined || (isLedgerunError(error) && error.code !== 'unavailable')) throw error;
      if (Date.now() - heardAt > GIVE_UP_MS) {
        throw new LedgerunError('unavailable', `${client.url} has been away for two minutes. The run is not affected.`);
      }
    }
    await new Promise((resolve) => setTimeout(resolve, RECONNECT_MS));
  }
}
