// What a workflow and its activities say to each other. All of it lands in Temporal's history, so it is
// references and figures, never content.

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
}

export interface Attempt extends RunStart {
  step: string;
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
  /** Ask again when woken for `on`, or after `forMs`. */
  | { kind: 'wait'; on: string; forMs?: number }
  /** The run has ended. */
  | { kind: 'stop' };

export type Verdict<T> = Progress<T> & { at: Position };

/** How the workflow wants its run to end. A run that the journal has already ended keeps that end. */
export type Conclusion =
  { status: 'completed'; answer?: string } | { status: 'failed'; operationId: string } | { status: 'stopped' };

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

export const AGENT_WORKFLOW = 'ledgerunAgent';
