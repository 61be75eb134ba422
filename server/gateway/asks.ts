import { setTimeout } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { type Listener, type Scene, type Stage, sceneOf } from '../../activities/channels/scene.js';
import { refuse, type ToolCall, toolIntent } from '../../activities/channels/tool.js';
import type { Intent } from '../../activities/gate/action.js';
import { identify } from '../../activities/gate/identity.js';
import { scrubJson } from '../../activities/gate/scrub.js';
import type { Gate } from '../../activities/gate.js';
import type { Refusal } from '../../core/decisions/admission.js';
import { occurrenceOf } from '../../core/decisions/rejoin.js';
import type { AnyTool } from '../../core/definitions/tool.js';
import { drive } from '../../core/driver.js';
import { LedgerunError } from '../../core/errors.js';
import { limits } from '../../core/limits.js';
import type { Attempt, Progress } from '../../core/protocol.js';
import { headOf, inDoubt, isResolved, type Operation, type RunState } from '../../core/state/run.js';
import { changes } from '../../service/runs/changes.js';
import { asUuid } from '../../trail/ids.js';
import { hmac } from '../../trail/keys/crypto.js';

export interface Asking extends ToolCall {
  /** Default: the agent's tool of that name. */
  tool?: AnyTool;
  /** The process's own idempotency key. */
  key?: string;
  listener: Listener;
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
  private readonly attended = new Map<string, number[]>();
  private readonly lastSteps = new LRUCache<string, number>({ max: 10_000 });
  private readonly closing = new AbortController();
  private readonly underway = new Set<Promise<unknown>>();

  constructor(
    private readonly stage: Stage,
    private readonly gate: Gate,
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
    const { run, trail } = entered;
    const scene = { ...entered, listener: asking.listener };
    const text = scrubJson(asking.text);
    const plain = toolIntent(scene, { name: asking.name, text }, asking.tool);
    const keyed = (purpose: string, value: string): string =>
      hmac(run.keys.evidence.digest, purpose, value).slice(0, 32);
    const [digest, key] = [keyed('ask', plain.key), asking.key && keyed('ask key', asking.key)];
    const place = `${run.state.id} ${digest}`;
    const tenantDigest = await trail.tenantKeys.digester(scene.info.tenant);

    const request = await trail.journal.read(run.state.id, (state): Attempt & { occurrence: number } => {
      const attended = this.attended.get(place) ?? [];
      const occurrence = occurrenceOf(state, { digest, key, attended, repeatable: asking.tool?.repeatable ?? false });
      this.attended.set(place, [...attended, occurrence]);
      // Two that arrive at once are not on record yet, and must not share a step.
      const step = Math.max(state.operations.size, this.lastSteps.get(state.id) ?? 0) + 1;
      if (occurrence > (state.asks.get(digest)?.last ?? 0)) this.lastSteps.set(state.id, step);
      return { runId: state.id, at: headOf(state), step: String(step), occurrence, attempt: 1 };
    });
    const { occurrence } = request;
    let refusal: Refusal | undefined;
    const intent: Intent = {
      key: digest,
      async prepare(known, step) {
        const action = await plain.prepare(known, step);
        action.facts = { ...action.facts, ask: known?.ask ?? { digest, occurrence, key } };
        // The key is ours, but still tells the vendor what the process's own would have told it.
        if (asking.key)
          action.idempotencyKey = asUuid(tenantDigest('process key', `${action.externalPrincipal}\n${asking.key}`));
        // A prompt goes on without the secret. Any other request would become a different one.
        const why = refusal ?? (text !== asking.text && action.facts.kind !== 'model' ? HOLDS_SECRET : undefined);
        return why ? refuse(action, why.reason, why.message) : action;
      },
    };
    const { operationId } = identify(run, request, intent);
    const cancel = (): void => {
      refusal = CANCELLED;
    };
    let isAttended = true;
    const leave = (): void => {
      const all = this.attended.get(place) ?? [];
      const rest = isAttended ? all.toSpliced(all.indexOf(occurrence), 1) : all;
      isAttended = false;
      if (rest.length > 0) this.attended.set(place, rest);
      else this.attended.delete(place);
    };
    asking.left.addEventListener('abort', leave);
    const work = this.drive(request, intent, operationId, asking, cancel).then(() =>
      this.deliver(request.runId, operationId, key, asking.left),
    );
    this.underway.add(work);
    try {
      return { scene, operation: await work };
    } finally {
      this.underway.delete(work);
      leave();
    }
  }

  /** Waits for the calls that are out, once their clients have been sent away. */
  async close(): Promise<void> {
    this.closing.abort();
    await Promise.allSettled(this.underway);
  }

  private async drive(
    request: Attempt,
    intent: Intent,
    operationId: string,
    { left, listener }: Asking,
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
  private async deliver(
    runId: string,
    operationId: string,
    key: string | undefined,
    left: AbortSignal,
  ): Promise<Operation | undefined> {
    const { journal } = this.stage.trail;
    const operation = await journal.read(
      runId,
      (run) => run.operations.has(operationId) && { ...(run.operations.get(operationId) as Operation) },
    );
    if (!operation || operation.effect === 'read' || !isResolved(operation) || left.aborted)
      return operation || undefined;
    await journal.write(runId, (run) => {
      if (!run.state.end) run.append('operation.delivered', { operationId, key }, {});
    });
    return operation;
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
