// What a workflow and its activities say to each other. All of it lands in Temporal's history. The built-in loop
// passes references and figures alone. The values of users' own workflows go through the payload codec.

/** A place in a run's journal. */
export interface Position {
  seq: number;
  hash: string;
}

/** The input of a run's workflow, and the start of every activity's. */
export interface RunStart {
  runId: string;
  /** The last position that the workflow saw. */
  at: Position;
}

export interface AgentStart extends RunStart {
  conversation: boolean;
  /** The run is a launched process, which makes its own calls. */
  external?: true;
  /** The run reverses the writes of another. */
  undo?: true;
}

/** A workflow to start. */
export interface Launch {
  workflow: string;
  input: AgentStart;
}

export interface Attempt extends RunStart {
  step: string;
  /**
   * In a user's workflow: how often it has asked for this very thing. That identifies the operation in place of the
   * step, since parallel branches can take their steps in another order after a reset.
   */
  occurrence?: number;
  /** Counts from 1. The gate sends each number at most once, however often Temporal delivers it. */
  attempt: number;
}

/** Names the run's input among the things to add to a transcript. */
export const RUN_INPUT = 'input';

export interface ModelRequest {
  /** The model operation whose transcript this one continues. */
  follows?: string;
  /** What is new: the run's input, tool operations or messages, by id. */
  add: string[];
}

export interface ToolRequest {
  /** The model operation that asked for the call. */
  follows: string;
  index: number;
}

/** What a user's workflow asks for, by value. */
export type Request =
  | { kind: 'tool'; name: string; args: unknown }
  | { kind: 'agent'; name: string; task: string; trusted?: boolean }
  | { kind: 'model'; input: unknown; instructions?: string; schema?: Record<string, unknown> }
  | { kind: 'approval'; summary: string; details?: unknown; rule: object };

/**
 * A hash of a `Request`, which each verdict on it gives back. Temporal replays results by their order alone, so
 * after a change of code it would hand one step the answer of another.
 */
export interface Echo {
  echo: string;
}

export const changedStep = (step: string): string =>
  `The workflow no longer makes the request that it made at step ${step}. Keep the old code for runs that are open, behind \`patched\`.`;

/** How a `Request` ended. */
export interface Answer extends Done {
  result?: unknown;
  editedArgs?: unknown;
  reused?: { runId: string; operationId: string };
  error?: string;
  /** Set if the call was not made. */
  denial?: string;
}

export interface Done {
  operationId: string;
  succeeded: boolean;
}

export interface Reply extends Done {
  /** One entry for each tool call: whether it is a read that the worker has seen to be quick. */
  quick: boolean[];
  /** The answer misses the agent's `output` schema. */
  flawed?: true;
}

export type Progress<T> =
  | { kind: 'done'; value: T }
  | { kind: 'retry'; attempt: number; afterMs: number }
  /** Ask again when woken for `on`, or after `forMs`. If it is for a child, make sure that the child has started. */
  | { kind: 'wait'; on: string; forMs?: number; child?: Launch }
  /** The run has ended. */
  | { kind: 'stop' };

export type Verdict<T> = Progress<T> & { at: Position };

/** How the workflow wants its run to end. A run that the journal has already ended keeps that end. */
export type Conclusion =
  | ({ status: 'completed' } & Output)
  | { status: 'failed'; operationId?: string; message?: string }
  | { status: 'stopped' };

/** A model operation whose reply is the answer, or the answer itself. */
export interface Output {
  answer?: string;
  output?: unknown;
}

export const waitReasons = ['approval', 'settlement', 'budget', 'breaker', 'message'] as const;

export type EndStatus = 'completed' | 'failed' | 'revoked';

export type SignalName = 'approve' | 'deny' | 'revoke' | 'wake';

/** A signal only wakes the workflow. `at` points to the event that it stands for. */
export interface Wake {
  on?: string;
  at?: Position;
}

/** What a waiting run can be woken for, besides an approval or operation id. */
export const WAKE_ON_RESUME = 'resume';
export const WAKE_ON_MESSAGE = 'message';
export const WAKE_ON_END = 'end';

export const AGENT_WORKFLOW = 'ledgerunAgent';

/** Short, since a killed worker's workflow task is given to another only when this has passed. */
export const WORKFLOW_TASK_TIMEOUT = '4s';

/** Keeps our activities apart from those of a worker that we are added to. */
export const ACTIVITY_PREFIX = 'ledgerun.';

/** Tells our workflows from others on the same worker. */
export function isRunId(id: string | undefined): id is string {
  return /^run_[0-9A-Z]{26}$/.test(id ?? '');
}

/** The type of an activity's failure whose message names what to mend, and may be shown to whoever sees the run. */
export const OBSTACLE = 'LedgerunObstacle';
