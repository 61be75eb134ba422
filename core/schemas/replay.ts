import type { Trajectory, TrajectoryStep } from '../definitions/criteria.js';
import type { Operation } from '../state/run.js';
import type { Message } from './messages.js';

/** Beside these, it has the model's settings. */
export interface Prompt {
  instructions: string;
  tools?: { name: string }[];
  model: string;
  messages: Message[];
}

/** A run as it was when one of its steps began. */
export interface Moment {
  runId: string;
  step: string;
  at: string;
  operation: Pick<Operation, 'operationId' | 'kind' | 'name'> & { args?: unknown };
  /** What the model was sent at this step, or when it asked for this call. */
  prompt: Prompt | null;
  budget: Record<string, number | undefined>;
  usage: Record<string, number | undefined>;
  approvals: { id: string; tool: string; scope: string; status: string }[];
  artifacts: { id: string; name: string; number: number; sha256: string | null }[];
}

type Field = 'name' | 'args' | 'status' | 'result' | 'error';

export interface Pair {
  /** One is absent if only the other run took the step. */
  a?: TrajectoryStep;
  b?: TrajectoryStep;
  changed: Field[];
}

export interface RunDiff {
  a: Pick<Trajectory, 'runId' | 'agent' | 'status' | 'input' | 'output' | 'error' | 'usage'>;
  b: RunDiff['a'];
  /** The index of the first pair that differs. */
  partsAt: number | null;
  pairs: Pair[];
}
