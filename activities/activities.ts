import { Context } from '@temporalio/activity';
import { ApplicationFailure } from '@temporalio/common';
import { isLedgerunError, LedgerunError, messageOf } from '../core/errors.js';
import type { Log } from '../core/log.js';
import type {
  Attempt,
  Conclusion,
  Done,
  EndStatus,
  ModelRequest,
  Reply,
  RunStart,
  ToolRequest,
  Verdict,
} from '../core/protocol.js';
import type { ContentRef } from '../core/schemas/events.js';
import type { Operation } from '../core/state/run.js';
import type { Catalog } from '../trail/catalog.js';
import type { Run } from '../trail/journal/run-cache.js';
import type { RunWriter } from '../trail/journal/run-writer.js';
import { revoke } from '../trail/revoke.js';
import type { Trail } from '../trail/trail.js';
import { modelIntent } from './channels/model.js';
import { type StoredReply, type ToolCallPart, toolCallsOf } from './channels/reply.js';
import { type Scene, sceneOf } from './channels/scene.js';
import { findTool, toolIntent } from './channels/tool.js';
import { Transcripts } from './channels/transcript.js';
import { diverge } from './gate/diverge.js';
import type { Gate } from './gate.js';
import { checkSignal, conclude, type DecisionSignal, receive } from './lifecycle.js';
import { QuickReads } from './quick-reads.js';

/** The activities of a run's workflow. Temporal may deliver each any number of times. */
export interface Activities {
  callModel(request: Attempt & ModelRequest): Promise<Verdict<Reply>>;
  callTool(request: Attempt & ToolRequest): Promise<Verdict<Done>>;
  receiveMessage(request: RunStart & { index: number; answer: string }): Promise<Verdict<string | null>>;
  concludeRun(request: RunStart & { conclusion: Conclusion }): Promise<Verdict<EndStatus>>;
  revokeRun(request: RunStart & { via: 'signal' | 'cancel' }): Promise<void>;
  checkSignal(request: RunStart & { signal: DecisionSignal }): Promise<void>;
  archiveHistory(request: RunStart): Promise<void>;
}

const HEARTBEAT_MS = 1000;

export function createActivities(trail: Trail, gate: Gate, catalog: Catalog, log: Log): Activities {
  const { journal, content } = trail;
  const transcripts = new Transcripts();
  const quickReads = new QuickReads();

  /** Does `work` only if the journal has all that the workflow has seen. */
  const attested = <R extends RunStart, T>(work: (run: Run, request: R) => Promise<Verdict<T>>) =>
    activity(log, async (request: R) => {
      const run = await journal.reach(request.runId, request.at);
      if (run) return work(run, request);
      log.error({ runId: request.runId, seq: request.at.seq }, 'The journal lacks an event that the workflow has seen');
      return diverge(journal, request);
    });
  /** For what is safe to record in any journal that has the run. */
  const noting = <R extends RunStart>(work: (run: RunWriter, request: R) => void) =>
    activity(log, (request: R) =>
      journal.transact({ runs: [request.runId] }, (transaction) => {
        if (transaction.runs.has(request.runId)) work(transaction.run(request.runId), request);
      }),
    );
  const scene = ({ state }: Run): Promise<Scene> => {
    const { agent } = state.start.data;
    const listed = catalog.get(agent);
    if (listed) return sceneOf(state, listed, content);
    throw new LedgerunError(
      'setup',
      `This worker has no agent "${agent}". Put it back in the config, or revoke the run.`,
    );
  };
  const operationAt = async (runId: string, { at, value }: Verdict<Done> & { kind: 'done' }): Promise<Operation> =>
    (await journal.reach(runId, at))?.state.operations.get(value.operationId) as Operation;
  const callsOf = async (runId: string, model: Operation | undefined): Promise<ToolCallPart[]> =>
    toolCallsOf(await content.read<StoredReply>(runId, model?.result as ContentRef));

  return {
    callModel: attested(async (run, request): Promise<Verdict<Reply>> => {
      const here = await scene(run);
      const verdict = await gate.attempt(run, request, modelIntent(here, transcripts, request), abandoned());
      if (verdict.kind !== 'done') return verdict;
      const operation = await operationAt(request.runId, verdict);
      const calls = verdict.value.succeeded ? await callsOf(request.runId, operation) : [];
      const quick = calls.map(({ toolName }) => quickReads.has(findTool(here, toolName)));
      return { ...verdict, value: { ...verdict.value, quick, flawed: operation.error && true } };
    }),
    callTool: attested(async (run, request): Promise<Verdict<Done>> => {
      const { runId, follows, index } = request;
      const here = await scene(run);
      const { toolName, input } = (await callsOf(runId, run.state.operations.get(follows)))[index] as ToolCallPart;
      const intent = toolIntent(here, { name: toolName, text: input, follows });
      const verdict = await gate.attempt(run, request, intent, abandoned());
      if (verdict.kind === 'done') quickReads.observe(findTool(here, toolName), await operationAt(runId, verdict));
      return verdict;
    }),
    receiveMessage: attested(({ state }, { index, answer }) => receive(trail, state, index, answer)),
    concludeRun: attested(({ state }, { conclusion }) => conclude(trail, state, conclusion, execution())),
    revokeRun: noting((run, { via }) => revoke(run, via)),
    checkSignal: noting((run, { signal }) => checkSignal(run, signal)),
    archiveHistory: noting((run) => run.enqueue({ kind: 'archive', execution: execution() })),
  };
}

function activity<R extends RunStart, T>(log: Log, work: (request: R) => Promise<T>): (request: R) => Promise<T> {
  return async (request) => {
    const context = Context.current();
    const heartbeat = context.info.isLocal ? undefined : setInterval(() => context.heartbeat(), HEARTBEAT_MS);
    try {
      return await work(request);
    } catch (error) {
      // A failure lands in history, unencrypted. Only our own messages are known to hold no content.
      const message = isLedgerunError(error)
        ? error.message
        : `${(error as Error).name} in ${context.info.activityType}`;
      const stack = isLedgerunError(error) ? undefined : (error as Error).stack?.replace(messageOf(error), '');
      if (!context.cancellationSignal.aborted) log.error({ runId: request.runId, stack }, message);
      throw ApplicationFailure.retryable(message);
    } finally {
      clearInterval(heartbeat);
    }
  };
}

function abandoned(): AbortSignal {
  return Context.current().cancellationSignal;
}

function execution(): string {
  return Context.current().info.workflowExecution?.runId as string;
}
