import type { EventOf } from '../schemas/events.js';
import type { RecordEvent } from '../schemas/evidence-events.js';
import { callOf, type Operation, provenStatus, type RunState } from '../state/run.js';

/** When something happened. Inside a run the number orders it, and between runs the time. */
export interface Instant {
  runId: string;
  seq: number;
  time: string;
}

export interface Version extends Instant {
  name: string;
  /** Null if the artifact is gone. What an undo left is like no other version. */
  digest: string | null;
  /** Whether a call that succeeded has recorded it. */
  isMade: boolean;
  number: number;
  previous?: Version;
  /** Absent if it stands for an undo. */
  event?: EventOf<'artifact.recorded'>;
}

/** What an id stands for. */
export interface Cited {
  run: RunState;
  operation: Operation;
  record?: RecordEvent;
}

export type Check = EventOf<'check.recorded'>;

interface Index {
  records: RecordEvent[];
  byName: Map<string, Version[]>;
  byId: Map<string, Version>;
  /** The latest version of each artifact, and the latest run of each check. */
  latest: Version[];
  checks: Map<string, Check>;
}

const LISTED = 50;

export function isAfter(a: Instant, b: Instant): boolean {
  return a.runId === b.runId ? a.seq > b.seq : a.time >= b.time;
}

/** The evidence of a tree of runs, in order. It is made from events alone. */
export class Ledger {
  readonly runs: Map<string, RunState>;
  private built: Index | undefined;
  private readonly stale = new Map<Check, Version[]>();

  constructor(runs: RunState[]) {
    this.runs = new Map(runs.map((run) => [run.id, run]));
  }

  /** Made when first needed. Most claims are judged without it. */
  get index(): Index {
    this.built ??= indexOf([...this.runs.values()]);
    return this.built;
  }

  operationOf({ runId, data }: RecordEvent): Operation {
    return this.runs.get(runId)?.operations.get(data.operationId) as Operation;
  }

  /** An id counts only if it is of `runId` or one of its descendants. */
  find(id: string, runId: string): Cited | undefined {
    for (const run of this.runs.values()) {
      if (run.id !== runId && !run.start.data.ancestors.includes(runId)) continue;
      const record = run.evidence.records.get(id);
      const operation = run.operations.get(record?.data.operationId ?? id);
      if (operation) return { run, operation, record };
    }
    return undefined;
  }

  latest(name: string): Version | undefined {
    return this.index.byName.get(name)?.at(-1);
  }

  /** The latest versions of the first few artifacts that are no longer as they were at a instant. */
  changedSince(instant: Instant): Version[] {
    const { latest } = this.index;
    const changed: Version[] = [];
    for (let at = latest.length - 1; at >= 0 && changed.length < LISTED; at--) {
      const version = latest[at] as Version;
      if (version.time < instant.time) break;
      if (isAfter(version, instant) && this.at(version.name, instant)?.digest !== version.digest) changed.push(version);
    }
    return changed;
  }

  /** What makes a check stale. A write that ended while the check ran counts. */
  changedAfter(check: Check): Version[] {
    const differing = ({ name, digest }: Pick<Version, 'name' | 'digest'>): Version[] => {
      const latest = this.latest(name);
      return latest && latest.digest !== digest ? [latest] : [];
    };
    const changed =
      this.stale.get(check) ?? this.named(check)?.flatMap(differing) ?? this.changedSince(this.startOf(check));
    this.stale.set(check, changed);
    return changed;
  }

  /** The first few of the recorded versions that a check ran on. */
  testedBy(check: Check): Version[] {
    const start = this.startOf(check);
    const named = this.named(check);
    if (named)
      return named.flatMap(
        ({ name, digest }) => this.index.byName.get(name)?.findLast((version) => version.digest === digest) ?? [],
      );
    const tested: Version[] = [];
    for (const name of this.index.byName.keys()) {
      const version = this.at(name, start);
      if (!version || tested.push(version) === LISTED) break;
    }
    return tested;
  }

  /** What a check says that it tested. One that gave only a name saw what was there when its call began. */
  private named(check: Check): Pick<Version, 'name' | 'digest'>[] | undefined {
    return check.data.tested?.map(({ name, digest = this.at(name, this.startOf(check))?.digest ?? null }) => ({
      name,
      digest,
    }));
  }

  private startOf({ runId, data }: Check): Instant {
    const { seq, startedAt } = callOf(this.runs.get(runId) as RunState, data) ?? { seq: 0, startedAt: 0 };
    return { runId, seq, time: new Date(startedAt).toISOString() };
  }

  private at(name: string, instant: Instant): Version | undefined {
    const versions = this.index.byName.get(name) ?? [];
    let [low, high] = [0, versions.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (isAfter(versions[middle] as Version, instant)) high = middle;
      else low = middle + 1;
    }
    return versions[low - 1];
  }
}

function indexOf(runs: RunState[]): Index {
  const inOrder = <T extends Instant>(items: T[]): T[] =>
    items.sort((a, b) => (a.time === b.time ? 0 : a.time < b.time ? -1 : 1));
  const records = inOrder(runs.flatMap(({ evidence }) => [...new Set(evidence.records.values())]));
  const index: Index = { records, byName: new Map(), byId: new Map(), checks: new Map(), latest: [] };
  const undos = new Map(
    runs.flatMap(({ operations }) =>
      [...operations.values()].flatMap(({ operationId, undone }) => (undone ? [[operationId, undone] as const] : [])),
    ),
  );
  const byRun = new Map(runs.map((run) => [run.id, run]));
  const changes: Version[] = [];
  for (const event of records) {
    if (event.type === 'check.recorded') index.checks.set(event.data.name, event);
    if (event.type !== 'artifact.recorded') continue;
    const { name, digest, operationId } = event.data;
    const add = ({ runId, seq, time }: Instant, own: boolean): number =>
      changes.push({
        runId,
        seq,
        time,
        name,
        digest: own ? digest : `undo of ${operationId}`,
        isMade: own && provenStatus(byRun.get(event.runId)?.operations.get(operationId) as Operation) === 'succeeded',
        number: 1,
        previous: undefined,
        event: own ? event : undefined,
      });
    const undone = undos.get(operationId);
    add(event, true);
    if (undone) add(undone, false);
  }
  for (const change of inOrder(changes)) {
    const previous = index.byName.get(change.name)?.at(-1);
    // The same bytes again are no new version.
    const version =
      previous?.digest === change.digest
        ? previous
        : Object.assign(change, { previous, number: (previous?.number ?? 0) + 1 });
    version.isMade ||= change.isMade;
    if (change.event) index.byId.set(change.event.data.id, version);
    if (version !== previous && !index.byName.get(change.name)?.push(version)) index.byName.set(change.name, [version]);
  }
  index.latest = changes.filter((change) => change === index.byName.get(change.name)?.at(-1));
  return index;
}
