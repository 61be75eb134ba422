import { setImmediate } from 'node:timers/promises';
import { isLedgerunError } from '../../core/errors.js';
import type { Position } from '../../core/protocol.js';
import { holds, type RunState } from '../../core/state/run.js';
import type { ContentStore } from '../content.js';
import type { Keyring } from '../keys/keyring.js';
import type { Database } from '../store/database.js';
import { Outage } from '../store/outage.js';
import { type Run, RunCache } from './run-cache.js';
import type { Changes, RunWriter } from './run-writer.js';
import { found, Transaction } from './transaction.js';

/** The runs that some work appends to, and any other names that it must hold alone. Ancestors come with a run. */
export interface Scope {
  runs: string[];
  locks?: string[];
  /** Of a write that is to be admitted. It is locked too. */
  fingerprints?: string[];
  /** The one of `runs` that is about to be started, and so has no ancestors to look up. */
  fresh?: string;
}

interface Member<Input> {
  scope: Scope;
  work(input: Input): unknown;
  resolve(value: never): void;
  reject(error: unknown): void;
}

const MAX_BATCH = 200;

/**
 * The one way to a run's events. Work that arrives together shares a transaction and its fsync. Reads take
 * their turn in the same queue, so they never see state that is not yet committed.
 */
export class Journal {
  private readonly cache: RunCache;
  private readonly reads: Member<Map<string, Run | Error>>[] = [];
  private readonly writes: Member<Transaction>[] = [];
  private readonly listeners = new Set<(changes: Changes) => void>();
  private draining: Promise<void> | undefined;

  constructor(
    private readonly database: Database,
    private readonly keyring: Keyring,
    private readonly content: ContentStore,
  ) {
    this.cache = new RunCache(keyring, (runId) => content.forget(runId));
  }

  /** Resolves once what `work` appended is durable. `work` may run twice, so it must do nothing else. */
  async transact<T>(scope: Scope, work: (transaction: Transaction) => T | Promise<T>): Promise<T> {
    const cold = scope.runs.filter((id) => !this.cache.get(id) && id !== scope.fresh);
    const loaded = cold.length > 0 ? await this.join(this.reads, { runs: cold }, (runs) => runs) : undefined;
    const ancestors = scope.runs.flatMap((id) => {
      const run = loaded?.get(id) ?? this.cache.get(id);
      return !run || run instanceof Error ? [] : run.state.start.data.ancestors;
    });
    return this.join(this.writes, { ...scope, runs: [...scope.runs, ...ancestors] }, async (transaction) => {
      const result = await work(transaction);
      await transaction.drawConsequences();
      return result;
    });
  }

  write<T>(runId: string, work: (run: RunWriter, transaction: Transaction) => T | Promise<T>): Promise<T> {
    return this.transact({ runs: [runId] }, (transaction) => work(transaction.run(runId), transaction));
  }

  /** `pick` must copy what it needs: the state moves on after it returns. */
  read<T>(runId: string, pick: (state: RunState, run: Run) => T): Promise<T> {
    return this.join(this.reads, { runs: [runId] }, (runs) => {
      const run = found(runId, runs.get(runId));
      return pick(run.state, run);
    });
  }

  /** A run as this process last saw it. For what cannot change, or what has just been read. */
  async peek(runId: string): Promise<Run> {
    return this.cache.get(runId) ?? this.read(runId, (_, run) => run);
  }

  /** Several runs, as they were at one moment. */
  readAll<T>(runIds: string[], pick: (states: RunState[]) => T): Promise<T> {
    return this.join(this.reads, { runs: runIds }, (runs) => pick(runIds.map((id) => found(id, runs.get(id)).state)));
  }

  /**
   * A run that has reached `at`, usually without a query, or nothing if the journal lacks that position.
   * What lies beyond `at` may be stale or uncommitted: decide on it only inside `write`.
   */
  async reach(runId: string, at: Position): Promise<Run | undefined> {
    const cached = this.cache.get(runId);
    if (cached && holds(cached.state, at)) return cached;
    return this.join(this.reads, { runs: [runId] }, (runs) => {
      const run = runs.has(runId) ? found(runId, runs.get(runId)) : undefined;
      return run && holds(run.state, at) ? run : undefined;
    });
  }

  /** Tells `listener` of each commit by this process. Returns a function that ends that. */
  subscribe(listener: (changes: Changes) => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  async idle(): Promise<void> {
    await this.draining;
  }

  private join<Input, T>(queue: Member<Input>[], scope: Scope, work: (input: Input) => T | Promise<T>): Promise<T> {
    return new Promise<T>((resolve, reject) => {
      queue.push({ scope, work, resolve, reject });
      this.draining ??= this.drain();
    });
  }

  private async drain(): Promise<void> {
    do {
      await setImmediate();
      if (this.reads.length > 0) await this.serve(this.reads.splice(0, MAX_BATCH));
      if (this.writes.length > 0) await this.commit(this.writes.splice(0, MAX_BATCH));
    } while (this.reads.length + this.writes.length > 0);
    this.draining = undefined;
  }

  private async serve(members: Member<Map<string, Run | Error>>[]): Promise<void> {
    try {
      const runs = await this.cache.load(this.database, runsOf(members));
      for (const member of members) (await perform(member, runs))();
    } catch (error) {
      for (const member of members) member.reject(this.unavailable(error));
    }
  }

  private async commit(members: Member<Transaction>[]): Promise<void> {
    const ids = runsOf(members);
    const fingerprints = members.flatMap(({ scope }) => scope.fingerprints ?? []);
    const locks = [...ids, ...fingerprints, ...members.flatMap(({ scope }) => scope.locks ?? [])];
    const answers: (() => void)[] = [];
    let transaction: Transaction | undefined;
    try {
      await this.database.transaction(locks, async (connection, now) => {
        const open = new Transaction(connection, this.cache, this.keyring, now, fingerprints);
        await open.load(ids);
        transaction = open;
        for (const member of members) {
          const size = open.size;
          // A refusal is the member's own affair. Work that fails halfway spoils the transaction.
          answers.push(await perform(member, open, (error) => open.size === size && isLedgerunError(error)));
        }
        await open.flush();
      });
    } catch (error) {
      for (const id of transaction?.runs.keys() ?? []) this.cache.forget(id);
      if (transaction && members.length > 1) for (const member of members) await this.commit([member]);
      else for (const member of members) member.reject(this.unavailable(error));
      return;
    }
    this.publish(transaction as Transaction);
    for (const answer of answers) answer();
  }

  private publish({ changes, runs }: Transaction): void {
    for (const id of new Set(changes.events.map(({ row }) => row.run_id))) this.cache.set(found(id, runs.get(id)));
    for (const { row, json } of changes.content) this.content.remember(row.run_id, row.digest, json);
    for (const { event } of changes.events)
      if (event.type === 'content.erased') this.cache.dropErased(found(event.runId, runs.get(event.runId)));
    for (const listener of this.listeners) listener(changes);
  }

  private unavailable(error: unknown): unknown {
    return isLedgerunError(error) ? error : new Outage(this.database, error);
  }
}

function runsOf(members: { scope: Scope }[]): string[] {
  return [...new Set(members.flatMap(({ scope }) => scope.runs))];
}

/** Does a member's work, and returns the function that will tell it the result. */
async function perform<Input>(
  member: Member<Input>,
  input: Input,
  isOwn: (error: unknown) => boolean = () => true,
): Promise<() => void> {
  try {
    const value = await member.work(input);
    return () => member.resolve(value as never);
  } catch (error) {
    if (!isOwn(error)) throw error;
    return () => member.reject(error);
  }
}
