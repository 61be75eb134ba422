import type { Position } from '../../core/protocol.js';
import { EVENT_VERSION } from '../../core/schemas/event.js';
import type { DataOf, EventOf, EventType, JournalEvent } from '../../core/schemas/events.js';
import type { Actor, ContentRef } from '../../core/schemas/fields.js';
import { apply, begin } from '../../core/state/fold.js';
import { headOf, type RunState } from '../../core/state/run.js';
import type { Marked } from '../../core/text/marks.js';
import { type ContentRow, type Retention, retentions, sealContent } from '../content.js';
import { type Errand, type OutboxItem, outboxItem } from '../coordination/outbox.js';
import type { KeyRow, Keyring } from '../keys/keyring.js';
import type { EventRow } from '../store/tables.js';
import { sealEvent } from './chain.js';
import type { Run } from './run-cache.js';

/** What a transaction has added so far. It is written at the end, with one statement for each table. */
export interface Changes {
  events: { event: JournalEvent; row: EventRow }[];
  content: { json: string; row: ContentRow }[];
  /** Events of tenants' own chains. */
  admin: EventRow[];
  keys: KeyRow[];
  outbox: OutboxItem[];
}

export interface Writing {
  keyring: Keyring;
  changes: Changes;
  /** The database's clock. */
  now: number;
}

export type RunIdentity = Pick<JournalEvent, 'tenant' | 'runId' | 'initiator' | 'work'>;

export const RUNTIME: Actor = { kind: 'runtime', id: 'ledgerun' };

/** Appends to one run inside a transaction. `state` shows each event at once. */
export class RunWriter {
  constructor(
    readonly run: Run,
    private readonly writing: Writing,
  ) {}

  /** Begins a run with its keys and first event. `content` holds values, which are stored as evidence. */
  static start(
    writing: Writing,
    identity: RunIdentity,
    actor: Actor,
    data: DataOf<'run.started'>,
    values: { [Name in keyof EventOf<'run.started'>['content']]: unknown },
  ): RunWriter {
    const keys = {} as Run['keys'];
    for (const retention of retentions) {
      const { key, row } = writing.keyring.createKey(identity.runId, retention);
      keys[retention] = key;
      writing.changes.keys.push(row);
    }
    const content = Object.fromEntries(
      Object.entries(values)
        .filter(([, value]) => value !== undefined)
        .map(([name, value]) => [name, addContent(writing, identity.runId, keys, 'evidence', JSON.stringify(value))]),
    );
    const first = { ...identity, seq: 1, prev: null, actor, type: 'run.started', data, content };
    const { event, row } = addEvent(writing, first);
    return new RunWriter({ state: begin(event as EventOf<'run.started'>, row.hash), keys }, writing);
  }

  get state(): RunState {
    return this.run.state;
  }

  get now(): number {
    return this.writing.now;
  }

  get head(): Position {
    return headOf(this.state);
  }

  store(value: unknown, retention: Retention = 'evidence'): ContentRef {
    return this.storeJson(JSON.stringify(value), retention);
  }

  storeOptional(value: unknown): ContentRef | undefined {
    return value === undefined ? undefined : this.store(value);
  }

  storeJson(json: string, retention: Retention): ContentRef {
    return addContent(this.writing, this.state.id, this.run.keys, retention, json);
  }

  append<T extends EventType>(type: T, data: DataOf<T>, content: EventOf<T>['content'], actor = RUNTIME): void {
    const { tenant, runId, initiator, work } = this.state.start;
    const { seq, hash } = this.head;
    const next = { tenant, runId, initiator, work, seq: seq + 1, prev: hash, actor, type, data, content };
    const { event, row } = addEvent(this.writing, next);
    apply(this.state, event, row.hash);
  }

  /** Notes values that views must mask. */
  mark(values: Marked[] | undefined): void {
    if (values?.length) this.append('values.marked', {}, { values: this.store(values) });
  }

  /** Leaves something to be done once, and only if, this transaction commits. */
  enqueue(errand: Errand): void {
    this.writing.changes.outbox.push(outboxItem(this.state.id, errand, this.now));
  }
}

function addEvent({ keyring, changes, now }: Writing, fields: object): Changes['events'][number] {
  const event = { v: EVENT_VERSION, time: new Date(now).toISOString(), ...fields } as JournalEvent;
  const added = { event, row: sealEvent(keyring, event) };
  changes.events.push(added);
  return added;
}

function addContent(
  writing: Writing,
  runId: string,
  keys: Run['keys'],
  retention: Retention,
  json: string,
): ContentRef {
  const { ref, row } = sealContent(runId, retention, keys[retention], json);
  writing.changes.content.push({ json, row });
  return ref;
}
