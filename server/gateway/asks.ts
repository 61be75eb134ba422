import { setTimeout } from 'node:timers/promises';
import { type Listener, type Scene, type Stage, sceneOf } from '../../activities/channels/scene.js';
import { refuse, type ToolCall, toolIntent } from '../../activities/channels/tool.js';
import type { Intent } from '../../activities/gate/action.js';
import { identify } from '../../activities/gate/identity.js';
import { scrubJson } from '../../activities/gate/scrub.js';
import type { Gate } from '../../activities/gate.js';
import type { Refusal } from '../../core/decisions/admission.js';
import type { AnyTool } from '../../core/definitions/tool.js';
import { drive } from '../../core/driver.js';
import { LedgerunError } from '../../core/errors.js';
import { limits } from '../../core/limits.js';
import type { Attempt, Progress } from '../../core/protocol.js';
import { inDoubt, isResolved, type Operation, type RunState } from '../../core/state/run.js';
import { changes } from '../../service/runs/changes.js';
import type { Attendance, Attendee } from '../../trail/coordination/attendance.js';
import { asUuid } from '../../trail/ids.js';
import { hmac } from '../../trail/keys/crypto.js';

export interface Asking extends ToolCall {
  /** Default: the agent's tool of that name. */
  tool?: AnyTool;
  /** The process's own idempotency key. */
  key?: string;
  /** By which the process can cancel it. */
  requestId?: string;
  listener: Omit<Listener, 'left'>;
  /** Aborts when the process stops waiting. */
  left: AbortSignal;
}

export interface Outcome {
  scene: Scene;
  /** Absent if the process left, or the run ended, before there was one. */
  operation: Operation | undefined;
}

/** A queue wakes the run's workflow, which a process's call does not go through. So that looks for itself. */
const RECHECK_MS = 250;
const CANCELLED: Refusal = { reason: 'cancelled', message: 'The process stopped waiting, so the call was not made.' };
const HOLDS_SECRET: Refusal = {
  reason: 'policy',
  message: 'The request holds a secret of the gateway, so it was not sent.',
};

/** Takes the calls of launched processes straight to the gate, and drives them with plain timers. */
export class Asks {
  private readonly closing = new AbortController();
  private readonly underway = new Set<Promise<unknown>>();

  constructor(
    private readonly stage: Stage,
    private readonly gate: Gate,
    readonly attendance: Attendance,
  ) {}

  /** Throws unless the process's launcher is there. An ended run is left to the gate, which journals the attempt. */
  async enter(runId: string): Promise<Scene> {
    const { journal, presence } = this.stage.trail;
    const [{ run, late }, isPresent] = await Promise.all([
      journal.read(runId, (state, run) => ({
        run,
        late: state.end ? state.hashes.length - state.end.event.seq : undefined,
      })),
      presence.isPresent(runId),
    ]);
    if (late === undefined && !isPresent)
      throw new LedgerunError('unavailable', `The launcher of ${runId} is not there, so its token does not work.`);
    if ((late ?? 0) > limits.refusalsAfterEnd) throw ended(run.state);
    return sceneOf(this.stage, run);
  }

  async ask(entered: Scene, asking: Asking): Promise<Outcome> {
    const { attendance } = this;
    const attendee = attendance.arrive();
    const left = AbortSignal.any([asking.left, attendee.cancel.signal]);
    const leave = (): void => void this.track(attendance.leave(attendee));
    left.addEventListener('abort', leave);
    const scene = { ...entered, listener: { ...asking.listener, left } };
    try {
      return {
        scene,
        operation: left.aborted ? undefined : await this.track(this.attend(scene, { ...asking, left }, attendee)),
      };
    } finally {
      left.removeEventListener('abort', leave);
      leave();
    }
  }

  /** Waits for the calls that are out, once their clients have been sent away. */
  async close(): Promise<void> {
    this.closing.abort();
    while (this.underway.size > 0) await Promise.allSettled(this.underway);
  }

  private track<T>(work: Promise<T>): Promise<T> {
    this.underway.add(work);
    return work.finally(() => this.underway.delete(work));
  }

  private async attend(scene: Scene, asking: Asking, attendee: Attendee): Promise<Operation | undefined> {
    const { run, trail } = scene;
    const text = scrubJson(asking.text);
    const plain = toolIntent(scene, { name: asking.name, text }, asking.tool);
    const keyed = (purpose: string, value: string | undefined): string | undefined =>
      value && hmac(run.keys.evidence.digest, purpose, value).slice(0, 32);
    const [digest, key] = [keyed('ask', plain.key) as string, keyed('ask key', asking.key)];
    const tenantDigest = await trail.tenantKeys.digester(scene.info.tenant);
    const { requestId, tool: { repeatable = false } = {} } = asking;
    const request = await this.attendance.place(attendee, run.state.id, { digest, key, repeatable, requestId });
    if (!request) return undefined;

    let isWithdrawn = false;
    const intent: Intent = {
      key: digest,
      async prepare(known, step) {
        const action = await plain.prepare(known, step);
        action.facts = { ...action.facts, ask: known?.ask ?? { digest, occurrence: request.occurrence, key } };
        // The key is ours, but still tells the vendor what the process's own would have told it.
        if (asking.key)
          action.idempotencyKey = asUuid(tenantDigest('process key', `${action.externalPrincipal}\n${asking.key}`));
        // A prompt goes on without the secret. Any other request would become a different one.
        const holdsSecret = text !== asking.text && action.facts.kind !== 'model';
        const why = isWithdrawn ? CANCELLED : holdsSecret && HOLDS_SECRET;
        return why ? refuse(action, why.reason, why.message) : action;
      },
    };
    const { operationId } = identify(run, request, intent);
    await this.drive(request, intent, operationId, asking, attendee, () => {
      isWithdrawn = true;
    });
    const operation = await trail.journal.read(request.runId, ({ operations }) => {
      const found = operations.get(operationId);
      return found && { ...found };
    });
    if (!operation || asking.left.aborted) return operation;
    // It had joined a request that was just being withdrawn.
    if (!isWithdrawn && operation.status === 'denied' && operation.denial === 'cancelled')
      return this.attend(scene, asking, attendee);
    if (operation.effect !== 'read' && isResolved(operation))
      await this.deliver(request.runId, operationId, key, attendee);
    return operation;
  }

  private async drive(
    request: Attempt,
    intent: Intent,
    operationId: string,
    { left, listener, requestId }: Asking,
    attendee: Attendee,
    cancel: () => void,
  ): Promise<void> {
    const { trail } = this.stage;
    const { runId } = request;
    const look = () =>
      trail.journal.read(runId, (state, run) => ({
        run,
        seq: state.hashes.length,
        operation: { ...state.operations.get(operationId) },
      }));
    let { at } = request;
    let [hasWaited, isCancelled, goesOn] = [false, false, false];
    const stop = (): AbortSignal => (goesOn ? this.closing.signal : left);
    await drive<unknown>({
      attempt: async (attempt): Promise<Progress<unknown>> => {
        if (hasWaited && requestId !== undefined) await this.attendance.renew([attendee]);
        const { run, operation } = await look();
        // A write in doubt gets its retries whoever waits, since they may yet clear that.
        goesOn = operation.status === 'retrying' && inDoubt(operation as Operation) && !this.closing.signal.aborted;
        if (!goesOn && (left.aborted || (hasWaited && !run.state.end && !(await trail.presence.isPresent(runId))))) {
          // A request that a person has before them stays. Any other would hold a place in a queue for nobody.
          const holdsPlace = operation.queued
            ? !operation.queued.cause.startsWith('write')
            : operation.status === 'retrying';
          if (isCancelled || !holdsPlace) return { kind: 'stop' };
          isCancelled = true;
          cancel();
        }
        const verdict = await this.gate
          .attempt(run, { ...request, at, attempt }, intent, left)
          .catch((error: unknown) => {
            if (left.aborted && (error as Error).name === 'AbortError') return { kind: 'stop', at } as const;
            throw error;
          });
        [at, hasWaited] = [verdict.at, true];
        const after = verdict.kind === 'done' ? undefined : ((await look()).operation as Operation);
        goesOn = after?.status === 'retrying' && inDoubt(after);
        return after?.status === 'unknown' && verdict.kind === 'wait' ? { kind: 'stop' } : verdict;
      },
      sleep: (ms) => setTimeout(ms, undefined, { signal: stop() }).catch(() => {}),
      async wait(on, forMs = Number.POSITIVE_INFINITY) {
        const isApproval = on.startsWith('apr_');
        const until = Date.now() + (isApproval ? forMs : Math.min(forMs, RECHECK_MS));
        for await (const _ of changes({ trail }, runId, stop(), {})) {
          listener.onWait?.(
            isApproval ? `Waiting for a person to decide ${on}.` : 'Waiting for its turn, or for a person.',
          );
          if (Date.now() >= until || (await look()).seq > at.seq) break;
        }
      },
    });
  }

  /** Journals that the process has heard of a write's end. From then on, the same request is a new operation. */
  private deliver(runId: string, operationId: string, key: string | undefined, attendee: Attendee): Promise<void> {
    return this.stage.trail.journal.write(runId, async (run, transaction) => {
      const isHeard = await this.attendance.leaveIn(transaction, attendee);
      if (isHeard && !run.state.end) run.append('operation.delivered', { operationId, key }, {});
    });
  }
}

export function ended({ id, end }: RunState): LedgerunError {
  return new LedgerunError(
    end?.status === 'revoked' ? 'forbidden' : 'unauthenticated',
    `${id} is ${end?.status}, so its token no longer works.`,
  );
}

/** What a process is told of an operation that has no result for it. */
export function inDoubtMessage({ operationId }: Operation): string {
  const fix = `A person must check, and then run: ledgerun settle ${operationId}. Asking again joins this operation, and sends nothing.`;
  return `The call was sent, and it is not known whether it took effect. ${fix}`;
}
