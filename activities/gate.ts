import { setTimeout } from 'node:timers/promises';
import type { SharedLimits } from '../core/definitions/limits.js';
import type { Log } from '../core/log.js';
import type { Attempt, Done, Verdict } from '../core/protocol.js';
import type { Lease } from '../trail/coordination/lease.js';
import { newId } from '../trail/ids.js';
import type { Run } from '../trail/journal/run-cache.js';
import type { Trail } from '../trail/trail.js';
import type { Intent } from './gate/action.js';
import { admit } from './gate/admit.js';
import { diverge } from './gate/diverge.js';
import { identify } from './gate/identity.js';
import { InFlight } from './gate/in-flight.js';
import { closeLostCalls } from './gate/lost.js';
import type { AfterCall, Passage } from './gate/passage.js';
import { reconcile } from './gate/reconcile.js';
import { Recorder } from './gate/record.js';
import { send, unsent } from './gate/send.js';

const BUSY_POLL_MS = 200;

/** The one way out of the process: it decides, records, and only then acts. */
export class Gate {
  readonly inFlight: InFlight;
  readonly recorder: Recorder;

  constructor(
    private readonly trail: Trail,
    private readonly lease: Lease,
    private readonly limits: SharedLimits,
    log: Log,
  ) {
    this.inFlight = new InFlight(trail);
    this.recorder = new Recorder(trail.journal, log);
  }

  /** Makes attempt number `request.attempt`, unless it was made. `abandoned` ends a wait, but never a call. */
  async attempt(run: Run, request: Attempt, intent: Intent, abandoned?: AbortSignal): Promise<Verdict<Done>> {
    // 1. Find the operation. Its id and key follow from the run, step, tool and arguments, so a repeat finds both.
    const { journal } = this.trail;
    const identity = identify(run, request, intent);

    for (let seen: Run | undefined = run; seen; seen = await journal.reach(request.runId, request.at)) {
      // 2. Validate the arguments, and ask the tool's rules.
      const known = seen.state.operations.get(identity.operationId);
      const basis = known?.input.digest;
      const action = await intent.prepare(known, request.step);
      const idempotencyKey =
        known?.calls[0]?.prepared.idempotencyKey ?? action.idempotencyKey ?? identity.idempotencyKey;
      const own = { idempotencyKey, basis, action, limits: this.limits, leaseId: this.lease.id, callId: newId('call') };
      const passage: Passage = Object.assign({}, request, identity, own);

      let next: AfterCall = await this.inFlight.track(request.runId, (abort) => this.pass(passage, abort));
      if (next.kind === 'reconcile')
        next = await this.inFlight.track(request.runId, ({ signal }) => reconcile(journal, passage, signal));
      if (next.kind === 'busy') await this.outwait(passage, abandoned);
      else if ('at' in next) return next;
    }
    return diverge(journal, request);
  }

  private async pass(passage: Passage, abort: AbortController): Promise<AfterCall> {
    const heldSince = await this.lease.hold();

    // 3. Check, reserve and record in one transaction. Nothing leaves unless it commits.
    const next = await admit(this.trail, passage).catch((error: unknown) => {
      // A commit can succeed though its answer is lost. Then this closes the call that nobody will send.
      this.recorder.recordLater(passage, unsent('aborted', 'The journal did not confirm the call.'));
      throw error;
    });
    if (next.kind === 'inquire') return this.pass({ ...passage, ...(await next.inquire()) }, abort);
    if (next.kind !== 'send') return next;

    // 4. Send once, unless others may already take this worker for lost.
    const result = this.lease.isHeld(heldSince)
      ? await send(
          passage,
          abort,
          (late) => this.recorder.recordLater(passage, late),
          this.recorder.progressOf(passage),
        )
      : unsent('lease_expired', "The worker's lease ran out before the call left.");

    // 5. Record the result and settle the reservation, however long the store takes to accept that.
    return this.recorder.record(passage, result);
  }

  /** An earlier delivery of this attempt has a call out. Waits for its end, or for its worker to be lost. */
  private async outwait({ runId, operationId, action }: Passage, signal?: AbortSignal): Promise<void> {
    const only = { operationId, retry: action.retry };
    while ((await closeLostCalls(this.trail, this.lease, runId, only)) > 0) {
      await setTimeout(BUSY_POLL_MS, undefined, { signal });
    }
  }
}
