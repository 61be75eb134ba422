import { z } from 'zod';
import type { Case } from '../schemas/cases.js';
import type { Report } from '../schemas/report.js';
import type { Operation, RunStatus } from '../state/run.js';
import { type LanguageModel, languageModel } from './agent.js';
import { callback, label, name, uniquelyNamed } from './schema.js';

export interface Usage {
  tokens: number;
  usd: number;
  timeMs: number;
}

export interface TrajectoryStep
  extends Usage,
    Pick<Operation, 'operationId' | 'kind' | 'name' | 'effect' | 'status' | 'denial' | 'played'> {
  /** A sub-agent's steps come after the step that started it, as in `2.1/1`. */
  step: string;
  agent: string;
  /** A model call has none. */
  args?: unknown;
  /** Of a model call, its text. */
  result?: unknown;
  error?: string;
}

/** All that a run and its sub-agents did, as plain values. */
export interface Trajectory extends Pick<Report, 'sources' | 'artifacts' | 'checks' | 'claims' | 'notes' | 'tasks'> {
  runId: string;
  agent: string;
  status: RunStatus;
  input: unknown;
  context: unknown;
  messages: string[];
  /** What the run's own model wrote, reply by reply. */
  said: string[];
  output: unknown;
  error: string | null;
  /** Why it was paused, each time. */
  pauses: string[];
  steps: TrajectoryStep[];
  usage: Usage & { steps: number; errors: number };
}

export interface Judgement {
  passed: boolean;
  reason: string;
}

export type Criterion = { name: string; version?: string } & (
  | { judge(trajectory: Trajectory, evalCase: Case): Judgement | Promise<Judgement> }
  /** A model reads the trajectory and answers by `rubric`. */
  | { model: LanguageModel; rubric: string }
);

export const judgement = z.object({ reason: z.string(), passed: z.boolean() });

const named = { name, version: label.optional() };
export const criteria = uniquelyNamed(
  z.union(
    [
      z.strictObject({ ...named, judge: callback }),
      z.strictObject({ ...named, model: languageModel, rubric: z.string().min(1) }),
    ],
    'needs a `name`, and either `judge`, or `model` and `rubric`',
  ),
);
