import { EventSourceParserStream } from 'eventsource-parser/stream';
import { isLedgerunError, LedgerunError } from '../core/errors.js';
import type { EventView, RunView, StreamItem } from '../core/schemas/views.js';
import { type Answer, type ClientOptions, jsonOf, request } from './http.js';

export interface FollowOptions {
  /** The `id` of the last item that you have, or the `seq` of the last event. */
  after?: number | string;
  signal?: AbortSignal;
}

export interface WaitOptions {
  /** Default: the run has ended, or waits for a person. */
  until?(run: RunView): boolean;
  signal?: AbortSignal;
}

const LONG_POLL_SECONDS = 25;
const RECONNECT_MS = 500;
const GIVE_UP_MS = 120_000;

/** Yields each item once and in order until the run ends, also across a restart of the server. */
export async function* follow(
  client: ClientOptions,
  run: string,
  options: FollowOptions,
  withText: boolean,
): AsyncGenerator<StreamItem> {
  const { signal } = options;
  let after = options.after ?? 0;
  const open = (): Promise<Answer> => request(client, `${run}/stream`, { query: { after, text: withText }, signal });
  for (let response = await open(); ; response = await patiently(client, open)) {
    const text = (response.body as ReadableStream<Uint8Array<ArrayBuffer>>).pipeThrough(new TextDecoderStream());
    try {
      for await (const message of text.pipeThrough(new EventSourceParserStream())) {
        if (message.event === 'end') return;
        const event = JSON.parse(message.data) as StreamItem;
        after = event.id;
        yield event;
      }
    } catch {
      signal?.throwIfAborted();
    }
    await pause();
  }
}

export async function wait(client: ClientOptions, run: string, { until, signal }: WaitOptions): Promise<RunView> {
  const read = (wait?: number): Promise<RunView> =>
    patiently(client, () => jsonOf(client, run, { query: { wait }, signal }));
  const isDone = (view: RunView): boolean => view.endedAt !== null || (until ? until(view) : view.needsPerson);
  if (!until) {
    for (;;) {
      const view = await read(LONG_POLL_SECONDS);
      if (isDone(view)) return view;
    }
  }
  let view = await read();
  if (isDone(view)) return view;
  for await (const { seq } of follow(client, run, { after: view.seq, signal }, false) as AsyncIterable<EventView>) {
    if (seq > view.seq) view = await read();
    if (isDone(view)) break;
  }
  return view;
}

/** A read that outlasts a restart of the server. */
async function patiently<T>(client: ClientOptions, read: () => Promise<T>): Promise<T> {
  for (const deadline = Date.now() + GIVE_UP_MS; Date.now() < deadline; await pause()) {
    try {
      return await read();
    } catch (error) {
      if (!isLedgerunError(error) || !['unavailable', 'rate_limited'].includes(error.code)) throw error;
    }
  }
  throw new LedgerunError('unavailable', `${client.url} has been away for two minutes. The run is not affected.`);
}

function pause(): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, RECONNECT_MS));
}
