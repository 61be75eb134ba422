import { z } from 'zod';
import { label } from '../definitions/schema.js';
import { count, text, time } from './fields.js';
import { retentionView, runSummary } from './views.js';

const tree = z.object({ origin: text, size: count, root: text });

export const verification = z.object({
  ok: z.boolean(),
  runs: count,
  events: count,
  content: count,
  /** Events that no checkpoint covers yet. Their removal would not show. */
  unsealed: count,
  checkpoint: tree.nullable(),
  /** The first fault of each damaged chain. One without a run is the Merkle log's. */
  faults: z.array(z.object({ runId: text.nullable(), seq: z.int().nullable(), problem: text })),
});

export interface ExportVerification {
  /** Intact, and signed with a key that the caller trusts. */
  ok: boolean;
  /** Its parts fit each other. Without a key, anyone could have made it. */
  intact: boolean;
  /** Every run in it had ended. */
  finished: boolean;
  run: string | null;
  exportedAt: string | null;
  checkpoint: z.infer<typeof tree> | null;
  runs: number;
  events: number;
  content: number;
  /** Content that is shown masked, and so cannot be checked against its event. */
  masked: number;
  histories: number;
  /** The journal positions in those histories. */
  positions: number;
  withoutHistory: string[];
  faults: { line: number; runId: string | null; seq: number | null; problem: string }[];
}

export const verifyRequest = z.strictObject({
  run: label.optional(),
  checkpoints: z.array(z.string().max(20_000)).max(10_000).optional(),
});
export const checkpointView = z.object({ checkpoint: text, keys: z.array(text) });
export const signInView = z.object({ issuer: text, clientId: text.nullable(), scope: text });

export const exportQuery = z.strictObject({
  content: z.stringbool().default(false),
  /** The sizes of earlier checkpoints, to which it should prove that the log only grew. */
  since: z
    .string()
    .regex(/^\d{1,15}(,\d{1,15}){0,99}$/, 'must be up to 100 numbers with commas')
    .optional(),
});

export const keepRequest = z.strictObject({ keep: z.boolean().default(true) });
export const subjectQuery = z.strictObject({ subject: label });
export const erasureRequest = z
  .strictObject({ run: label.optional(), subject: label.optional(), dryRun: z.boolean().optional() })
  .refine(({ run, subject }) => !run !== !subject, 'Name a `run` or a `subject`');

export const holdings = z.object({
  runs: z.array(
    runSummary
      .pick({ id: true, agent: true, status: true, purpose: true, work: true, startedAt: true, endedAt: true })
      .extend({
        /** The runs above a sub-agent's, whose forks hold copies of its content. */
        ancestors: z.array(text),
        pieces: count,
        bytes: count,
        retention: retentionView,
        /** Why its content cannot be erased now. */
        blocked: text.nullable(),
      }),
  ),
});
export const erasure = holdings.extend({ dryRun: z.boolean(), at: time });

const payload = z.looseObject({ metadata: z.record(text, z.base64()).nullish(), data: z.base64().nullish() });
export const payloads = z.object({ payloads: z.array(payload).max(1000).default([]) });

export type Verification = z.infer<typeof verification>;
export type VerifyRequest = z.infer<typeof verifyRequest>;
export type CheckpointView = z.infer<typeof checkpointView>;
export type SignInView = z.infer<typeof signInView>;
export type ExportQuery = z.infer<typeof exportQuery>;
export type ErasureRequest = z.infer<typeof erasureRequest>;
export type Holdings = z.infer<typeof holdings>;
export type Erasure = z.infer<typeof erasure>;
export type Payloads = z.infer<typeof payloads>;
