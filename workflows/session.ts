import { CancellationScope, condition, defineSignal, setHandler, workflowInfo } from '@temporalio/workflow';
import { drive } from '../core/driver.js';
import { limits } from '../core/limits.js';
import type { Position, Progress, RunStart, Verdict, Wake } from '../core/protocol.js';
import { type ActivityName, dispatch, type InputOf, type ResultOf } from './dispatch.js';

/** Thrown at a step of a run that has ended. */
export class RunEnded extends Error {
  override readonly name = 'RunEnded';
}

type Own<Name extends ActivityName> = Omit<InputOf<Name>, keyof RunStart>;
type Driven = { [Name in ActivityName]: ResultOf<Name> extends Verdict<unknown> ? Name : never }[ActivityName];
type ValueOf<Name extends Driven> = Extract<ResultOf<Name>, { kind: 'done' }>['value'];

const ANYTHING = '*';

/** A workflow's side of its run: the position that it has seen, its signals, and its waits. */
export class Session {
  readonly runId: string;
  at: Position;
  cancelled = false;
  private stopped = false;
  private revoking = 0;
  private attempts = 0;
  private chores = 0;
  private signals = 0;
  /** The count of signals at which each wait was last woken. */
  private readonly woken = new Map<string, number>();
  private readonly waiters = new Set<{ on: string }>();
  // A cancelled workflow must still record its end, and hear how its open calls came out.
  private readonly scope = new CancellationScope({ cancellable: false });

  constructor({ runId, at }: RunStart) {
    this.runId = runId;
    this.at = at;
    setHandler(defineSignal<[unknown]>('wake'), (wake) => this.wake(sanitize(wake)));
    setHandler(defineSignal('revoke'), () => this.revoke('signal'));
    for (const name of ['approve', 'deny'] as const) {
      setHandler(defineSignal<[unknown]>(name), (payload) => {
        const wake = sanitize(payload);
        this.wake(wake);
        void this.chore('checkSignal', { signal: { ...wake, name, key: `${workflowInfo().runId}/${this.signals}` } });
      });
    }
    CancellationScope.current().cancelRequested.catch(() => {
      this.cancelled = true;
      this.revoke('cancel');
    });
  }

  /** Takes one operation to its end. Throws `RunEnded` if the run ends first. */
  async perform<Name extends Driven>(
    name: Name,
    input: Omit<Own<Name>, 'attempt'>,
    local: boolean,
  ): Promise<ValueOf<Name>> {
    let seen = 0;
    const isOver = (): boolean => this.stopped && name !== 'concludeRun';
    const outcome = await this.scope.run(() =>
      drive<ValueOf<Name>>({
        attempt: async (attempt) => {
          const mayGo = (): boolean => this.revoking === 0 && this.attempts < limits.callsAtOncePerRun;
          while (!mayGo()) await condition(mayGo);
          if (isOver()) return { kind: 'stop' };
          seen = this.signals;
          const progress = await this.attempt(name, { ...input, attempt }, local);
          return this.stopped && progress.kind !== 'done' ? { kind: 'stop' } : (progress as Progress<ValueOf<Name>>);
        },
        sleep: (ms) => until(() => this.stopped, ms),
        wait: async (on, ms) => {
          const waiter = { on };
          this.waiters.add(waiter);
          await until(() => this.stopped || [on, ANYTHING].some((key) => (this.woken.get(key) ?? 0) > seen), ms);
          this.waiters.delete(waiter);
        },
      }),
    );
    if (outcome.kind === 'done') return outcome.value;
    this.stopped = true;
    throw new RunEnded(`${this.runId} has ended.`);
  }

  /** Bookkeeping that sends nothing. */
  async chore<Name extends Exclude<ActivityName, Driven>>(name: Name, input: Own<Name>): Promise<void> {
    this.chores++;
    await this.scope.run(() => dispatch(name, { runId: this.runId, at: this.at, ...input } as InputOf<Name>, true));
    this.chores--;
  }

  /** Waits until no activity is out, so that closing the workflow drops none. */
  async drain(): Promise<void> {
    while (this.attempts + this.chores > 0)
      await this.scope.run(() => condition(() => this.attempts + this.chores === 0));
  }

  get isStopped(): boolean {
    return this.stopped || this.revoking > 0;
  }

  private async attempt(name: Driven, input: object, local: boolean): Promise<Verdict<unknown>> {
    this.attempts++;
    const verdict = await dispatch(name, { runId: this.runId, at: this.at, ...input } as InputOf<Driven>, local);
    this.attempts--;
    if (verdict.at.seq > this.at.seq) this.at = verdict.at;
    return verdict;
  }

  /** News that nobody waits for may mean that journal and workflow disagree, so then everyone asks again. */
  private wake({ on }: Wake): void {
    const isAwaited = [...this.waiters].some((waiter) => waiter.on === on);
    this.woken.set(on && isAwaited ? on : ANYTHING, ++this.signals);
  }

  /** Stopping is safe, so it needs no proof. If the journal has the revoke already, this adds nothing. */
  private revoke(via: 'signal' | 'cancel'): void {
    this.revoking++;
    void this.chore('revokeRun', { via }).then(() => {
      this.stopped = true;
      this.revoking--;
    });
  }
}

async function until(isTrue: () => boolean, ms: number | undefined): Promise<void> {
  if (isTrue()) return;
  await (ms === undefined ? condition(isTrue) : condition(isTrue, ms));
}

/** Anyone who reaches Temporal can send a signal, with any payload. */
function sanitize(payload: unknown): Wake {
  const { on, at } = (payload ?? {}) as Wake;
  const isId = (text: unknown): text is string => typeof text === 'string' && /^\w{1,64}$/.test(text);
  return {
    on: isId(on) ? on : undefined,
    at: Number.isInteger(at?.seq) && isId(at?.hash) ? { seq: at.seq, hash: at.hash } : undefined,
  };
}
