import { ApplicationFailure, workflowInfo } from '@temporalio/workflow';
import type { ApprovalRule } from '../core/definitions/approval.js';
import type { AnyTool, RunInfo } from '../core/definitions/tool.js';
import type { AgentStart, Answer, Echo, Request } from '../core/protocol.js';
import type { RunInput } from '../core/schemas/messages.js';
import type { Steps } from './agent-loop.js';
import type { Session } from './session.js';
import { type Counts, hashOf, Tally } from './tally.js';

export interface WorkflowInput<State = unknown> extends AgentStart {
  /** What the execution before handed on. */
  state?: State;
  counts?: Counts;
}

/** An operation that failed or was not allowed. Uncaught, it fails the run. */
export class OperationFailed extends ApplicationFailure {
  readonly operationId: string;
  /** Set if the call was not made: `denied`, `expired`, `withdrawn`, `policy`, `schema` and so on. */
  readonly denial: string | undefined;

  constructor({ operationId, error, denial }: Answer) {
    super(error, 'OperationFailed', true);
    this.operationId = operationId;
    this.denial = denial;
  }
}

export interface Question extends Pick<ApprovalRule, 'roles' | 'quorum' | 'notInitiator' | 'expires'> {
  summary: string;
  details?: unknown;
}

/** A sub-agent that has been started. It is JSON, so it can be carried across a continue-as-new. */
export interface Started {
  step: string;
  occurrence: number;
  request: Request;
}

export type ToolOutcome<Result> = Pick<Answer, 'operationId' | 'editedArgs' | 'reused'> & { result: Result };

type Named<Tools, Name> = string extends (Tools & AnyTool)['name'] ? AnyTool : Extract<Tools, { name: Name }>;
type ArgsOf<Tool> = Tool extends { input: { '~standard': { types?: { input: infer Args } | undefined } } }
  ? Args
  : unknown;
type ResultOf<Tool> = Tool extends { run(...args: never[]): infer Result } ? Awaited<Result> : unknown;

/** A run, as its workflow sees it. Each method passes the gate, and waits out its retries, approvals and pauses. */
export class Run<Tools extends AnyTool = AnyTool, State = unknown> {
  readonly id: string;
  /** What `checkpoint` or `continueAsNew` handed on, if this execution is not the run's first. */
  readonly state: State | undefined;
  private readonly tally: Tally;
  private readonly quick = new Set<string>();

  constructor(
    private readonly session: Session,
    private readonly input: WorkflowInput<State>,
  ) {
    this.id = input.runId;
    this.state = input.state;
    this.tally = new Tally(input.counts);
  }

  /** The run's input, and what its launcher vouched for. */
  start(): Promise<RunInfo & { input: RunInput }> {
    return awaitedLater(this.session.perform('readStart', {}, true) as Promise<RunInfo & { input: RunInput }>);
  }

  /** The result is what JSON keeps of the tool's. */
  tool<Name extends Tools['name']>(
    name: Name,
    args: ArgsOf<Named<Tools, Name>>,
  ): Promise<ResultOf<Named<Tools, Name>>> {
    return this.join(this.plan({ kind: 'tool', name, args }));
  }

  /** The same, and also whether an approver edited the arguments, or the result is that of an earlier write. */
  toolCall<Name extends Tools['name']>(
    name: Name,
    args: ArgsOf<Named<Tools, Name>>,
  ): Promise<ToolOutcome<ResultOf<Named<Tools, Name>>>> {
    return this.ask(this.plan({ kind: 'tool', name, args }), (answer) => {
      const { operationId, editedArgs, reused } = answer;
      return { operationId, editedArgs, reused, result: resultOf(answer) };
    });
  }

  /** One call of the agent's model, without tools. With a JSON Schema, the answer is an object that fits it. */
  model<Answer = string>(
    input: RunInput,
    options: { instructions?: string; schema?: Record<string, unknown> } = {},
  ): Promise<Answer> {
    return this.join(this.plan({ kind: 'model', input, instructions: options.instructions, schema: options.schema }));
  }

  /** Asks a person. A denial and an expiry are answers, not errors. */
  approve({ summary, details, ...rule }: Question): Promise<{ approved: boolean; reason?: string }> {
    return this.ask(this.plan({ kind: 'approval', summary, details, rule }), (answer) => {
      const isRefused = ['denied', 'expired', 'withdrawn'].includes(answer.denial ?? '');
      return isRefused ? { approved: false, reason: answer.error } : { approved: resultOf(answer) };
    });
  }

  /** Runs one of the agent's sub-agents. `trusted` records that no model wrote any of the task. */
  agent<Answer = string>(name: string, task: string, { trusted }: { trusted?: boolean } = {}): Promise<Answer> {
    return this.join(this.plan({ kind: 'agent', name, task, trusted }));
  }

  /** Starts a sub-agent, to be joined later. One that is still running when the run ends is revoked. */
  startAgent(name: string, task: string, { trusted }: { trusted?: boolean } = {}): Promise<Started> {
    const started = this.plan({ kind: 'agent', name, task, trusted });
    const starting = this.session.perform('call', callOf(started), false, () => ({
      operationId: '',
      succeeded: true,
      quick: false,
    }));
    // A child that started and has failed since is for `join` to report.
    return awaitedLater(
      starting.then((answer) => (answer.denial ? Promise.reject(new OperationFailed(answer)) : started)),
    );
  }

  join<Answer = string>(started: Started): Promise<Answer> {
    return this.ask(started, resultOf<Answer>);
  }

  /** In a conversation: shows `output` as the answer so far, and gives the next message, or null at the end. */
  message(output?: unknown): Promise<string | null> {
    const request = { index: this.tally.nextMessage(), output: asJson(output), withText: true };
    return awaitedLater(this.session.perform('receiveMessage', request, true).then((message) => message?.text ?? null));
  }

  /** Continues as new with `state` if Temporal finds the history long, and else returns. */
  async checkpoint(state: State): Promise<void> {
    if (workflowInfo().continueAsNewSuggested) await this.continueAsNew(state);
  }

  /** Starts the workflow anew with `state`. Budgets, approvals, step numbers, messages and children stay the run's. */
  continueAsNew(state: State): Promise<void> {
    const carried = asJson(state);
    return this.session.continueAsNew(() => ({ ...this.input, state: carried, counts: this.tally.counts }));
  }

  /** The same operations by reference, which keeps transcripts out of history. The built-in loop is written on these. */
  get steps(): Steps {
    const { session, input } = this;
    return {
      model: (step, request) => session.perform('callModel', { step, ...request }, false),
      tool: (step, request, quick) => session.perform('callTool', { step, ...request }, quick),
      message: async (index, answer) => (await session.perform('receiveMessage', { index, answer }, true))?.id ?? null,
      undo: (index) => session.perform('callUndo', { step: String(index + 1), index }, false),
      end: () => {
        session.restartWith = input;
        return session.perform('awaitEnd', {}, true);
      },
      checkpoint: (state) => {
        session.restartWith = { ...input, state };
        return session.restartIfLong();
      },
    };
  }

  private plan(request: Request): Started {
    return { ...this.tally.next(request), request };
  }

  private ask<T>(started: Started, read: (answer: Answer) => T): Promise<T> {
    const { request } = started;
    const name = request.kind === 'tool' ? request.name : '';
    const asking = this.session.perform('call', callOf(started), this.quick.has(name)).then((answer) => {
      this.quick[answer.quick ? 'add' : 'delete'](name);
      return read(answer);
    });
    return awaitedLater(asking);
  }
}

/** Throws here, in the user's own code, what would otherwise fail a workflow task for ever. */
export function asJson(value: unknown): unknown {
  return value === undefined ? undefined : JSON.parse(JSON.stringify(value));
}

function callOf({ step, occurrence, request }: Started): Started & Echo {
  return { step, occurrence, request, echo: hashOf(request) };
}

function resultOf<T>(answer: Answer): T {
  if (!answer.succeeded) throw new OperationFailed(answer);
  return answer.result as T;
}

/** A call may fail while the workflow awaits another. Temporal would take that for an error that nobody handles. */
function awaitedLater<T>(promise: Promise<T>): Promise<T> {
  promise.catch(() => {});
  return promise;
}
