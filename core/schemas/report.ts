import { z } from 'zod';
import { criterionStatuses, taskStatuses } from '../evidence/tasks.js';
import { approvalStatuses, operationStatuses } from '../state/run.js';
import {
  claimKind,
  claimVerdict,
  count,
  effect,
  gapKind,
  noteKind,
  operationRef,
  played,
  text,
  time,
  tokenUsage,
  versions,
} from './fields.js';
import { namedActor, processView, runSummary, spending } from './views.js';

// A value that is null where a name or text should be was in content that is no longer there.
const maybe = text.nullable();
const place = { runId: text, operationId: text, at: time };
const decided = z.object({ by: namedActor, at: time, reason: maybe });
const state = z.object({ sha256: maybe, bytes: count }).nullable();

const source = z.object({
  ...place,
  /** A document's, or the operation's if its tool recorded no retrieval. */
  id: text,
  tool: text,
  source: maybe,
  query: maybe,
  name: maybe,
  version: maybe,
  /** Null where nothing says so. */
  whole: z.boolean().nullable(),
});

const artifact = z.object({
  ...place,
  id: text,
  name: maybe,
  number: count,
  label: maybe,
  /** Null if this version is the artifact's removal. */
  sha256: maybe,
  latest: z.boolean(),
  undone: z.boolean(),
  previous: maybe,
  derivedFrom: z.array(text),
  /** What the tool named as an origin, and the run has no record of. */
  unresolved: z.array(text),
});

const effectView = z.object({
  ...place,
  tool: text,
  effect,
  status: z.enum(operationStatuses),
  args: maybe,
  error: maybe,
  externalPrincipal: maybe,
  approvalId: maybe,
  settlement: decided.nullable(),
  reused: operationRef.nullable(),
  played: played.nullable(),
  /** As its mutation, or else its approval, has it. */
  wayBack: maybe,
  undoneBy: operationRef.nullable(),
  /** A state is null if it was not observed. */
  mutations: z.array(
    z.object({ id: text, target: maybe, before: state, intended: state, after: state, diff: maybe, wayBack: maybe }),
  ),
});

const check = z.object({
  ...place,
  id: text,
  name: maybe,
  status: z.enum(['passed', 'failed', 'stale']),
  testSet: maybe,
  testSetVersion: maybe,
  commit: maybe,
  uncommitted: z.boolean().nullable(),
  /** Artifact ids, the first 50 of each. */
  tested: z.array(text),
  changedSince: z.array(text),
  criteria: z.array(z.object({ name: text, passed: z.boolean(), detail: text.optional() })),
});

const claim = z.object({
  ...place,
  id: text,
  statement: maybe,
  kind: claimKind,
  verdict: claimVerdict,
  why: text,
  evidence: z.array(z.object({ id: maybe, record: maybe, why: text })),
});

const task = z.object({
  runId: text,
  name: text,
  description: maybe,
  status: z.enum(taskStatuses),
  usage: spending
    .omit({ errors: true, timeMs: true })
    .extend({ ...tokenUsage.shape, calls: count, retries: count, durationMs: count }),
  criteria: z.array(
    z.object({ id: text, status: z.enum(criterionStatuses), recordId: maybe, decision: decided.nullable() }),
  ),
});

export const report = z.object({
  run: runSummary,
  mandate: z.object({
    input: z.unknown(),
    context: z.unknown(),
    versions,
    critical: z.boolean(),
    process: processView.nullable(),
    undoes: maybe,
  }),
  /** Its descendants, whose records are all here. */
  subRuns: z.array(runSummary),
  tasks: z.array(task),
  sources: z.array(source),
  artifacts: z.array(artifact),
  effects: z.array(effectView),
  checks: z.array(check),
  approvals: z.array(
    z.object({
      id: text,
      runId: text,
      tool: text,
      summary: maybe,
      scope: z.enum(['call', 'run']),
      status: z.enum(approvalStatuses),
      decisions: z.array(decided),
    }),
  ),
  /** Also those that a later attempt made good. */
  failures: z.array(
    z.object({
      ...place,
      step: text,
      name: text,
      callId: maybe,
      category: text,
      input: maybe,
      message: maybe,
      reaction: text,
      changedState: z.boolean(),
    }),
  ),
  cost: task.shape.usage,
  claims: z.array(claim),
  cards: z.array(
    z.object({
      ...place,
      id: text,
      source: maybe,
      record: maybe,
      excerpt: maybe,
      scope: maybe,
      readAt: time.nullable(),
      confirmed: z.boolean(),
    }),
  ),
  notes: z.array(z.object({ ...place, kind: noteKind, text: maybe, evidence: z.array(text) })),
  gaps: z.array(
    z.object({ id: text, kind: gapKind, runId: text, operationId: maybe, why: text, exception: decided.nullable() }),
  ),
  answer: z.object({ source: z.literal('agent'), output: z.unknown(), error: maybe }),
  notice: text,
});

export const provenanceQuery = z.strictObject({ artifact: z.string().max(4200).optional() });

export type Report = z.infer<typeof report>;
export type Decided = z.infer<typeof decided>;

export interface UndoOutput {
  undone: (z.infer<typeof operationRef> & { summary: string })[];
  left: (UndoOutput['undone'][number] & { why: string })[];
}
