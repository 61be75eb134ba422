import {
  CancellationScope,
  condition,
  continueAsNew,
  defineSignal,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import { drive } from '../core/driver.js';
import { limits } from '../core/limits.js';
import {
  type Attempt,
  changedStep,
  type Echo,
  type Position,
  type Progress,
  type RunStart,
  type Verdict,
  type Wake,
} from '../core/protocol.js';
import { type ActivityName, dispatch, ensureChild, type InputOf, type ResultOf } from './dispatch.js';
import { sanitize, Wakes } from './wakes.js';

/** Thrown at a step of a run that has ended. */
export class RunEnded extends Error {
  override readonly name = 'RunEnded';
}

type Own<Name extends ActivityName> = Omit<InputOf<Name>, keyof RunStart>;
type Driven = { [Name in ActivityName]: ResultOf<Name> extends Verdict<unknown> ? Name : never }[ActivityName];
type ValueOf<Name extends Driven> = Extract<ResultOf<Name>, { kind: 'done' }>['value'];

/** A workflow's side of its run: the position that it has seen, its signals, and its waits. */
export class Session {
  readonly runId: string;
  at: Position;
  cancelled = false;
  stopped = false;
  /** What to start anew with, if the workflow does nothing but gate operations, which the journal remembers. */
  restartWith: object | undefined;
  /** While above zero, no attempt begins. */
  private holds = 0;
  private attempts = 0;
  private chores = 0;
  private readonly wakes = new Wakes();
  private readonly children = new Set<string>();
  // A cancelled workflow must still record its end, and hear how its open calls came out.
  private readonly scope = new CancellationScope({ cancellable: false, parent: CancellationScope.current() });

  constructor({ runId, at }: RunStart) {
    this.runId = runId;
    this.at = at;
    setHandler(defineSignal<[unknown]>('wake'), (wake) => this.wakes.ring(sanitize(wake)));
    setHandler(defineSignal('revoke'), () => this.revoke('signal'));
    for (const name of ['approve', 'deny'] as const) {
      setHandler(defineSignal<[unknown]>(name), (payload) => this.decide(name, sanitize(payload)));
    }
    CancellationScope.current().cancelRequested.catch(() => {
      this.cancelled = true;
      this.revoke('cancel');
    });
  }

  /** Takes one operation to its end, or until `onChild` gives a value. Throws `RunEnded` if the run ends first. */
  async perform<Name extends Driven>(
    name: Name,
    input: Omit<Own<Name>, 'attempt'>,
    local: boolean,
    onChild?: () => ValueOf<Name>,
  ): Promise<ValueOf<Name>> {
    let seen = 0;
    const waiter = {};
    const isStopped = (): boolean => this.stopped;
    const outcome = await this.scope.run(() =>
      drive<ValueOf<Name>>({
        attempt: async (attempt) => {
          const mayGo = (): boolean => this.holds === 0 && this.attempts < limits.callsAtOncePerRun;
          while (!mayGo()) await condition(mayGo);
          if (this.stopped && name !== 'concludeRun') return { kind: 'stop' };
          seen = this.wakes.count;
          const progress = (await this.attempt(name, { ...input, attempt }, local)) as Progress<ValueOf<Name>>;
          if (progress.kind === 'wait' && progress.child && onChild) return { kind: 'done', value: onChild() };
          return this.stopped && progress.kind !== 'done' ? { kind: 'stop' } : progress;
        },
        sleep: (ms) => condition(isStopped, ms).then(() => this.restartIfLong()),
        wait: (on, ms) => this.wakes.wait(waiter, on, seen, isStopped, ms).then(() => this.restartIfLong()),
      }),
    );
    this.wakes.forget(waiter);
    if (outcome.kind === 'done') return outcome.value;
    this.stopped = true;
    throw new RunEnded(`${this.runId} has ended.`);
  }

  /** Waits until no activity is out, so that closing the workflow drops none. */
  async drain(): Promise<void> {
    const isIdle = (): boolean => this.attempts + this.chores === 0;
    while (!isIdle()) await this.scope.run(() => condition(isIdle));
  }

  /** Only after a step or a wait, so that a new execution always gets somewhere before it starts anew itself. */
  restartIfLong(): Promise<void> | undefined {
    const isLong = this.restartWith && this.holds === 0 && workflowInfo().continueAsNewSuggested;
    return isLong ? this.continueAsNew(() => this.restartWith as object) : undefined;
  }

  /** Never returns, unless the run has ended. */
  async continueAsNew(input: () => object): Promise<void> {
    this.holds++;
    await this.chore('archiveHistory', {});
    await this.drain();
    if (!this.stopped) await continueAsNew({ ...input(), runId: this.runId, at: this.at });
    this.holds--;
  }

  private async attempt(name: Driven, input: Partial<Attempt & Echo>, local: boolean): Promise<Verdict<unknown>> {
    this.attempts++;
    try {
      const verdict = await dispatch(name, { runId: this.runId, at: this.at, ...input } as InputOf<Driven>, local);
      // The replay of a masked export takes it out.
      const { echo = input.echo } = verdict as Partial<Echo>;
      if (echo !== input.echo) await failTask(changedStep(input.step as string));
      if (verdict.at.seq > this.at.seq) this.at = verdict.at;
      if (verdict.kind === 'wait' && verdict.child && !this.children.has(verdict.on)) {
        this.children.add(verdict.on);
        await ensureChild(verdict.child);
      }
      return verdict;
    } finally {
      this.attempts--;
    }
  }

  /** Bookkeeping that sends nothing. */
  private async chore<Name extends Exclude<ActivityName, Driven>>(name: Name, input: Own<Name>): Promise<void> {
    this.chores++;
    await this.scope.run(() => dispatch(name, { runId: this.runId, at: this.at, ...input } as InputOf<Name>, true));
    if (name === 'revokeRun') this.stopped = true;
    this.chores--;
  }

  private decide(name: 'approve' | 'deny', wake: Wake): void {
    this.wakes.ring(wake);
    void this.chore('checkSignal', { signal: { ...wake, name, key: `${workflowInfo().runId}/${this.wakes.count}` } });
  }

  /** Stopping is safe, so it needs no proof. If the journal has the revoke already, this adds nothing. */
  private revoke(via: 'signal' | 'cancel'): void {
    this.holds++;
    void this.chore('revokeRun', { via }).then(() => this.holds--);
  }
}

/** As Temporal does for changed code: nothing is sent, the workflow's own code cannot catch it, and a deploy can mend it. */
function failTask(message: string): Promise<never> {
  void Promise.reject(new Error(message));
  return new Promise(() => {});
}
