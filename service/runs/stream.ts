import { type StoredReply, textOf } from '../../core/reply.js';
import type { EventView, StreamItem, TextView } from '../../core/schemas/views.js';
import { isErased } from '../../core/state/retention.js';
import { openCalls, type RunState } from '../../core/state/run.js';
import { marksAny } from '../../core/text/marks.js';
import { settledPart } from '../../core/text/masks.js';
import { markedRefs, Viewer } from '../access/viewer.js';
import { type Context, readRun } from '../context.js';
import { changes } from './changes.js';
import { listEvents } from './events.js';

const PAGE = 500;
const TEXT_POLL_MS = 50;

/** How far a listener has come: an event, and so many characters of each model call that was out then. */
class Cursor {
  seq: number;
  readonly heard = new Map<string, number>();

  constructor(id: string) {
    const [seq, ...calls] = id.split('.');
    this.seq = Number(seq);
    for (const [callId = '', chars] of calls.map((call) => call.split('-'))) this.heard.set(callId, Number(chars));
  }

  stamp(item: EventView | TextView): StreamItem {
    return { ...item, id: [this.seq, ...[...this.heard].map((call) => call.join('-'))].join('.') };
  }

  /** Nothing, if there is no more text. */
  advance(
    { runId, operationId, callId }: Omit<TextView, 'type'>,
    text: string,
    mask: (json: string) => string,
  ): StreamItem[] {
    if (text === '') return [];
    this.heard.set(callId, (this.heard.get(callId) ?? 0) + text.length);
    return [this.stamp({ type: 'text', runId, operationId, callId, text: JSON.parse(mask(JSON.stringify(text))) })];
  }
}

/** A run's events, and if asked its models' text, after the item `after`, until the run ends or `signal` aborts. */
export async function* streamRun(
  context: Context,
  runId: string,
  after: string,
  withText: boolean,
  signal: AbortSignal,
): AsyncGenerator<StreamItem> {
  const cursor = new Cursor(after);
  let isTalking = false;
  for await (const _ of changes(context, runId, signal, { pollMs: () => (isTalking ? TEXT_POLL_MS : undefined) })) {
    const now = await readRun(context, runId, (state, run) => ({
      run,
      seq: state.hashes.length,
      ended: state.end,
      talking:
        withText && state.start.data.stream ? openCalls(state).filter(({ prepared }) => prepared.kind === 'model') : [],
    }));
    while (cursor.seq < now.seq) {
      const { events } = await listEvents(context, runId, {
        after: cursor.seq,
        limit: Math.min(PAGE, now.seq - cursor.seq),
      });
      if (events.length === 0) break;
      for (const event of events) {
        const isModel =
          'operationId' in event.data && now.run.state.operations.get(event.data.operationId ?? '')?.kind === 'model';
        if (withText && isModel) yield* await restOf(context, cursor, event);
        if (event.type === 'call.finished') cursor.heard.delete(event.data.callId);
        cursor.seq = event.seq;
        yield cursor.stamp(event);
      }
    }
    if (now.ended) return;
    isTalking = now.talking.length > 0;
    // A marked value could be split between two pieces, so such a run's replies come whole.
    const isWhole = !isTalking || (!context.reveal && (await hasMarks(context, now.run.state)));
    for (const { operationId, callId } of isWhole ? [] : now.talking.map(({ prepared }) => prepared)) {
      const text = await context.trail.texts.read(now.run, callId, cursor.heard.get(callId) ?? 0);
      const piece = settledPart(text);
      if (piece)
        yield* cursor.advance({ runId, operationId, callId }, piece, await new Viewer(context, now.run.state).open());
    }
  }
}

/** Those of an answer are known only once it is whole. */
async function hasMarks(context: Context, run: RunState): Promise<boolean> {
  const { output } = context.catalog.agents.get(run.start.data.agent)?.agent ?? {};
  return marksAny(output) || (await markedRefs(context, run))?.length !== 0;
}

/** A reply's text comes from the record in the end, so every listener gets all of it, streamed or not. */
async function restOf(context: Context, cursor: Cursor, event: EventView): Promise<StreamItem[]> {
  if (event.type !== 'call.finished' && event.type !== 'call.late') return [];
  const call = { runId: event.runId, operationId: event.data.operationId, callId: event.data.callId };
  if (event.content.result && event.data.reaction === 'continue') {
    const viewer = await Viewer.of(context, event.runId);
    if (isErased(viewer.run, event.content.result)) return [];
    const reply = await context.trail.content.read<StoredReply>(event.runId, event.content.result);
    // A launched process's model call is stored as its provider answered it.
    return 'status' in reply
      ? []
      : cursor.advance(call, textOf(reply).slice(cursor.heard.get(call.callId) ?? 0), await viewer.open());
  }
  return event.type === 'call.finished' ? [cursor.stamp({ type: 'reset', ...call })] : [];
}
