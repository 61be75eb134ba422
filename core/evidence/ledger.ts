import type { EventOf } from '../schemas/events.js';
import type { RecordEvent } from '../schemas/evidence-events.js';
import { callOf, type Operation, type RunState } from '../state/run.js';

/** When something happened. Inside a run the number orders it, and between runs the time. */
export interface Moment {
  runId: string;
  seq: number;
  time: string;
}

export interface Version extends Moment {
  name: string;
  /** Null if the artifact is gone, or its write was undone. */
  digest: string | null;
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

const LISTED = 50;

export function isAfter(a: Moment, b: Moment): boolean {
  return a.runId === b.runId ? a.seq > b.seq : a.time >= b.time;
}

/** The evidence of a tree of runs, in order. It is made from events alone. */
export class Ledger {
  readonly versions: Version[] = [];
  readonly byName = new Map<string, Version[]>();
  readonly versionById = new Map<string, Version>();
  readonly records: RecordEvent[];
  /** The latest run of each check. */
  readonly checks = new Map<string, Check>();
  readonly runs: Map<string, RunState>;

  constructor(runs: RunState[]) {
    this.runs = new Map(runs.map((run) => [run.id, run]));
    const inOrder = <T extends Moment>(items: T[]): T[] =>
      items.sort((a, b) => (a.time === b.time ? 0 : a.time < b.time ? -1 : 1));
    this.records = inOrder(runs.flatMap(({ evidence }) => [...new Set(evidence.records.values())]));
    const changes: Omit<Version, 'number'>[] = [];
    for (const event of this.records) {
      if (event.type === 'check.recorded') this.checks.set(event.data.name, event);
      if (event.type !== 'artifact.recorded') continue;
      const { runId, seq, time, data } = event;
      changes.push({ runId, seq, time, name: data.name, digest: data.digest, event });
      const { undone } = this.operationOf(event);
      if (undone) changes.push({ runId, seq: undone.seq, time: undone.time, name: data.name, digest: null });
    }
    for (const change of inOrder(changes)) this.add(change);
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
    return this.byName.get(name)?.at(-1);
  }

  /** The latest versions of the first few artifacts that are no longer as they were at a moment. */
  changedSince(moment: Moment): Version[] {
    const changed = new Map<string, Version>();
    for (let index = this.versions.length - 1; index >= 0 && changed.size < LISTED; index--) {
      const version = this.versions[index] as Version;
      if (version.time < moment.time) break;
      const isLatest = version === this.latest(version.name);
      if (isLatest && isAfter(version, moment) && this.at(version.name, moment)?.digest !== version.digest)
        changed.set(version.name, version);
    }
    return [...changed.values()];
  }

  /** What makes a check stale. A write that ended while the check ran counts. */
  changedAfter(check: Check): Version[] {
    const { tested } = check.data;
    if (!tested) return this.changedSince(this.startOf(check));
    return tested.flatMap(({ name, digest }) => {
      const latest = this.latest(name);
      return latest && latest.digest !== digest ? [latest] : [];
    });
  }

  /** The first few of the recorded versions that a check ran on. */
  testedBy(check: Check): Version[] {
    const start = this.startOf(check);
    if (check.data.tested)
      return check.data.tested.flatMap(
        ({ name, digest }) => this.byName.get(name)?.findLast((version) => version.digest === digest) ?? [],
      );
    const tested: Version[] = [];
    for (const name of this.byName.keys()) {
      const version = this.at(name, start);
      if (!version || tested.push(version) === LISTED) break;
    }
    return tested;
  }

  private startOf({ runId, data }: Check): Moment {
    const { seq, startedAt } = callOf(this.runs.get(runId) as RunState, data) ?? { seq: 0, startedAt: 0 };
    return { runId, seq, time: new Date(startedAt).toISOString() };
  }

  private at(name: string, moment: Moment): Version | undefined {
    const versions = this.byName.get(name) ?? [];
    let [low, high] = [0, versions.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (isAfter(versions[middle] as Version, moment)) high = middle;
      else low = middle + 1;
    }
    return versions[low - 1];
  }

  /** The same bytes again are no new version. */
  private add(change: Omit<Version, 'number'>): void {
    const previous = this.latest(change.name);
    const version =
      previous?.digest === change.digest ? previous : { ...change, previous, number: (previous?.number ?? 0) + 1 };
    if (change.event) this.versionById.set(change.event.data.id, version);
    if (version === previous) return;
    this.versions.push(version);
    if (!this.byName.get(change.name)?.push(version)) this.byName.set(change.name, [version]);
  }
}
