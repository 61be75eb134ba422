import { Context } from '@temporalio/activity';
import { ApplicationFailure } from '@temporalio/common';
import type { RunInfo } from '../core/definitions/tool.js';
import { framesOf, isLedgerunError } from '../core/errors.js';
import type { Log } from '../core/log.js';
import type {
  Answer,
  Attempt,
  Conclusion,
  Done,
  Echo,
  EndStatus,
  ModelRequest,
  Output,
  Reply,
  Request,
  RunStart,
  ToolRequest,
  Verdict,
} from '../core/protocol.js';
import { OBSTACLE } from '../core/protocol.js';
import { revoke } from '../trail/acts/revoke.js';
import type { Run } from '../trail/journal/run-cache.js';
import type { RunWriter } from '../trail/journal/run-writer.js';
import type { Transaction } from '../trail/journal/transaction.js';
import { asOutage, Outage } from '../trail/store/outage.js';
import { Calls } from './calls.js';
import { type Stage, sceneOf } from './channels/scene.js';
import { diverge } from './gate/diverge.js';
import type { Gate } from './gate.js';
import {
  awaitEnd,
  checkSignal,
  conclude,
  type DecisionSignal,
  type Received,
  readStart,
  receive,
} from './lifecycle.js';
import { undoOutput } from './undo.js';

/** The activities of a run's workflow. Temporal may deliver each any number of times. */
export interface Activities {
  callModel(request: Attempt & ModelRequest): Promise<Verdict<Reply>>;
  callTool(request: Attempt & ToolRequest): Promise<Verdict<Done>>;
  call(request: Attempt & Echo & { request: Request }): Promise<Verdict<Answer & { quick: boolean }> & Echo>;
  callUndo(request: Attempt & { index: number }): Promise<Verdict<Done & { isLast: boolean }>>;
  readStart(request: RunStart): Promise<Verdict<RunInfo & { input: unknown }>>;
  receiveMessage(request: RunStart & Output & { index: number; withText?: boolean }): Promise<Verdict<Received | null>>;
  awaitEnd(request: RunStart): Promise<Verdict<never>>;
  concludeRun(request: RunStart & { conclusion: Conclusion }): Promise<Verdict<EndStatus>>;
  revokeRun(request: RunStart & { via: 'signal' | 'cancel' }): Promise<void>;
  checkSignal(request: RunStart & { signal: DecisionSignal }): Promise<void>;
  archiveHistory(request: RunStart): Promise<void>;
}

const HEARTBEAT_MS = 1000;

export function createActivities(stage: Stage, gate: Gate, log: Log): Activities {
  const { trail, catalog } = stage;
  const { journal } = trail;
  const calls = new Calls(stage, gate);

  /** Does `work` only if the journal has all that the workflow has seen. */
  const attested = <R extends RunStart, T>(work: (run: Run, request: R) => Promise<Verdict<T>>) =>
    activity(trail, log, async (request: R) => {
      const run = await journal.reach(request.runId, request.at);
      if (run) return work(run, request);
      log.error({ runId: request.runId, seq: request.at.seq }, 'The journal lacks an event that the workflow has seen');
      return diverge(journal, request);
    });
  /** A reset can take a workflow back to a step whose content is gone. Only a run that has ended loses any. */
  const step = <R extends RunStart, T>(work: (run: Run, request: R) => Promise<Verdict<T>>) =>
    attested(async (run, request: R) =>
      run.state.erased.size > 0 ? { kind: 'stop', at: request.at } : work(run, request),
    );
  /** For what is safe to record in any journal that has the run. */
  const noting = <R extends RunStart>(
    work: (run: RunWriter, request: R, transaction: Transaction) => void | Promise<void>,
  ) =>
    activity(trail, log, (request: R) =>
      journal.transact({ runs: [request.runId] }, async (transaction) => {
        if (transaction.runs.has(request.runId)) await work(transaction.run(request.runId), request, transaction);
      }),
    );
  const byValue = step((run, request: Attempt & { request: Request }) => calls.byValue(run, request, abandoned()));

  return {
    callModel: step((run, request) => calls.model(run, request, abandoned())),
    callTool: step((run, request) => calls.tool(run, request, abandoned())),
    call: async (request) => ({ ...(await byValue(request)), echo: request.echo }),
    callUndo: step((run, request) => calls.undo(run, request, abandoned())),
    readStart: step(async ({ state }, { at }) => ({ kind: 'done', value: await readStart(trail, state), at })),
    receiveMessage: step(({ state }, request) => receive(trail, catalog, state, request)),
    awaitEnd: attested(({ state }) => awaitEnd(trail, state)),
    concludeRun: attested(async (run, request) => {
      const conclusion: Conclusion = run.state.erased.size > 0 ? { status: 'stopped' } : request.conclusion;
      const isUndone = run.state.start.data.undoes && conclusion.status === 'completed';
      const output = isUndone && { output: await undoOutput(await sceneOf(stage, run)) };
      return conclude(trail, catalog, run.state, { ...conclusion, ...output }, execution());
    }),
    revokeRun: noting((run, { via }, transaction) => revoke(transaction, run, via)),
    checkSignal: noting((run, { signal }) => checkSignal(run, signal)),
    archiveHistory: noting((run) => run.enqueue({ kind: 'archive', execution: execution() })),
  };
}

function activity<R extends RunStart, T>(
  { database }: Stage['trail'],
  log: Log,
  work: (request: R) => Promise<T>,
): (request: R) => Promise<T> {
  return async (request) => {
    const context = Context.current();
    const heartbeat = context.info.isLocal ? undefined : setInterval(() => context.heartbeat(), HEARTBEAT_MS);
    try {
      return await work(request);
    } catch (thrown) {
      const error = asOutage(database, thrown);
      // A failure lands in history, unencrypted. Only our own messages are known to hold no content.
      const message = isLedgerunError(error)
        ? error.message
        : `${(error as Error).name} in ${context.info.activityType}`;
      const stack = isLedgerunError(error) ? undefined : framesOf(error);
      if (!context.cancellationSignal.aborted) log.error({ runId: request.runId, stack }, message);
      throw ApplicationFailure.retryable(message, isObstacle(error) ? OBSTACLE : undefined);
    } finally {
      clearInterval(heartbeat);
    }
  };
}

/** An outage's message says where the store is, which is for the log. */
function isObstacle(error: unknown): boolean {
  return isLedgerunError(error) && ['setup', 'unavailable'].includes(error.code) && !(error instanceof Outage);
}

function abandoned(): AbortSignal {
  return Context.current().cancellationSignal;
}

function execution(): string {
  return Context.current().info.workflowExecution?.runId as string;
}
