import { LedgerunError } from '../core/errors.js';
import type { EventOf, JournalEvent } from '../core/schemas/events.js';
import type { ContentRef } from '../core/schemas/fields.js';
import { apply, begin } from '../core/state/fold.js';
import { isErased } from '../core/state/retention.js';
import type { Operation, RunState } from '../core/state/run.js';
import type { Marked } from '../core/text/marks.js';
import { MASKED, marksIn, maskAll, masker } from '../core/text/masks.js';
import { ContentReader } from '../trail/content.js';
import type { PayloadDecoder } from '../trail/payloads.js';

export interface Link {
  event: JournalEvent;
  hash: string;
}

/** One run's events and content, in memory, with those of its descendants. */
export class Recording extends ContentReader {
  readonly state: RunState;
  readonly children = new Map<string, Recording>();
  /** Whether masking has changed any of its content. */
  isMasked = false;
  /** Masks JSON, for content that was read as it is stored. */
  mask = (json: string): string => json;
  decode: PayloadDecoder | undefined;
  private markedByRelatives: Marked[] = [];
  private hasLostMarks = false;
  private steps: Map<string, Operation[]> | undefined;
  private proposals: Map<string, ContentRef> | undefined;

  constructor(
    readonly links: Link[],
    readonly pieces: Map<string, string>,
  ) {
    super();
    this.state = this.until(links.length);
  }

  /** Itself, and then its descendants. */
  get tree(): Recording[] {
    return [this, ...[...this.children.values()].flatMap(({ tree }) => tree)];
  }

  until(seq: number): RunState {
    const [first, ...rest] = this.links.slice(0, seq) as [Link, ...Link[]];
    const state = begin(first.event as EventOf<'run.started'>, first.hash);
    for (const { event, hash } of rest) apply(state, event, hash);
    return state;
  }

  /** After a reset, a workflow of one's own can have several. */
  atStep(step: string): Operation[] {
    this.steps ??= Map.groupBy(this.state.operations.values(), (operation) => operation.step);
    return this.steps.get(step) ?? [];
  }

  operationAt(step: string): Operation {
    const operation = this.atStep(step).at(-1);
    if (operation) return operation;
    const { id, operations } = this.state;
    const last = [...operations.values()].at(-1)?.step;
    throw new LedgerunError(
      'invalid',
      `${id} has no step ${JSON.stringify(step)}. ${last ? `They go from 1 to ${last}; see: ledgerun show ${id}` : 'It has none.'}`,
    );
  }

  /** The arguments as they were asked for, before any approver's edit. */
  proposed({ operationId }: Operation): ContentRef {
    this.proposals ??= new Map(
      this.links
        .toReversed()
        .flatMap(({ event: { data, content } }) =>
          'step' in data && 'input' in content ? [[data.operationId as string, content.input] as const] : [],
        ),
    );
    return this.proposals.get(operationId) as ContentRef;
  }

  /** The event of an operation's last call. */
  prepared({ calls }: Operation): EventOf<'call.prepared'> | undefined {
    return this.links[(calls.at(-1)?.seq ?? 0) - 1]?.event as EventOf<'call.prepared'> | undefined;
  }

  json({ digest }: ContentRef): string {
    const json = this.pieces.get(digest);
    if (json !== undefined) return json;
    const { id, erased } = this.state;
    throw new LedgerunError(
      'conflict',
      erased.size > 0
        ? `The ${[...erased.keys()].join(' and ')} of ${id} is erased.`
        : `The content of ${id} is not here. Export it with --content.`,
    );
  }

  value<T = unknown>(ref: ContentRef | undefined): T | undefined {
    return ref && JSON.parse(this.json(ref));
  }

  async readAll(_runId: string, refs: ContentRef[]): Promise<string[]> {
    return refs.map((ref) => this.json(ref));
  }

  /** What the tree has marked as sensitive. */
  get marked(): Marked[] {
    return this.tree
      .flatMap(({ state, pieces }) =>
        state.marked.flatMap(({ digest }): Marked[] => JSON.parse(pieces.get(digest) ?? '[]')),
      )
      .filter(([, value]) => value !== MASKED);
  }

  /** Takes the masks of the tree that it belongs to, or that it undoes. */
  under(root: Recording): this {
    this.markedByRelatives = root === this ? [] : root.marked;
    this.hasLostMarks = root.tree.some(({ state }) => state.marked.some((ref) => isErased(state, ref)));
    const mask = this.hasLostMarks ? maskAll : masker([...this.markedByRelatives, ...this.marked]);
    for (const one of this.tree) one.mask = mask;
    return this;
  }

  /** For a copy. It gets no value that this tree lacks, since erasing a relative would not reach it. */
  get marksToCopy(): Marked[] {
    const texts = this.tree.flatMap(({ maskable }) => maskable.map(([, json]) => json));
    return [...this.marked, ...marksIn(texts, this.markedByRelatives)];
  }

  marksIn(json: string): Marked[] {
    return marksIn([json], [...this.marked, ...this.markedByRelatives]);
  }

  maskText(text: string): string {
    return JSON.parse(this.mask(JSON.stringify(text)));
  }

  /** For what is to be shown or copied. */
  masked(): this {
    for (const one of this.tree)
      for (const [digest, json] of one.maskable) {
        const shown = one.mask(json);
        one.isMasked ||= shown !== json;
        one.pieces.set(digest, shown);
      }
    return this;
  }

  /** Whether it holds nothing but masks. Its agent's definition would otherwise keep some value. */
  get isBlank(): boolean {
    const json = this.pieces.get(this.state.start.content.definition.digest);
    return this.isMasked && json !== undefined && maskAll(json) === json;
  }

  comparable(): this {
    return this.isBlank ? this.refuse(whyBlank(this.state.id)) : this;
  }

  copyable(): this {
    const why = `Marked values of the tree of ${this.state.id} are erased, so a fork or case could not mask them. Take another run.`;
    return this.isBlank || this.hasLostMarks ? this.refuse(why) : this;
  }

  private refuse(why: string): never {
    // An erasure within it is the plainer reason.
    for (const one of this.tree) one.json(one.state.start.content.definition);
    throw new LedgerunError('conflict', why);
  }

  /** All pieces but the archived histories. */
  private get maskable(): [string, string][] {
    const histories = new Set(
      this.links.flatMap(({ event }) => (event.type === 'history.archived' ? [event.content.history.digest] : [])),
    );
    return [...this.pieces].filter(([digest]) => !histories.has(digest));
  }
}

/** Gives the first, with the others hung below it. */
export function asTree(recordings: Recording[]): Recording {
  const byId = new Map(recordings.map((one) => [one.state.id, one]));
  for (const one of recordings.slice(1))
    byId.get(one.state.start.data.ancestors[0] ?? '')?.children.set(one.state.id, one);
  return recordings[0] as Recording;
}

export function whyBlank(runId: string): string {
  return `All of ${runId} is masked, since marked values of its tree are erased. Use the CLI with --reveal.`;
}
