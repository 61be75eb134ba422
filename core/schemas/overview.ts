import { z } from 'zod';
import { label } from '../definitions/schema.js';
import { operationStatuses } from '../state/run.js';
import { count, operationKind, played, text, time } from './fields.js';
import { namedActor } from './views.js';

export const dimensions = ['agent', 'tool', 'model', 'account', 'day'] as const;
export const figureNames = [
  'calls',
  'failures',
  'retries',
  'unknown',
  'unpriced',
  'tokens',
  'usd',
  'callMs',
  'waitingMs',
] as const;

const row = z.object({
  name: text,
  ...(Object.fromEntries(figureNames.map((name) => [name, z.number()])) as Record<Figure, z.ZodNumber>),
});

export const statsQuery = z.strictObject({
  since: z.iso.date().optional(),
  until: z.iso.date().optional(),
  agent: label.optional(),
});
export const stats = z.object({
  /** False while the figures still lack some of the journal. */
  complete: z.boolean(),
  total: row,
  by: z.record(z.enum(dimensions), z.array(row)),
});

export const statusView = z.object({
  you: namedActor.extend({ tenant: text, roles: z.array(text) }),
  /** Those that can be launched. */
  agents: z.array(z.object({ name: text, description: text.nullable() })),
  workers: count,
  /** Those that could not be sealed or counted. */
  damagedRuns: count,
  /** Seconds for which something has waited to be sealed, as far as this server has seen. */
  sealLag: count,
  /** Webhooks that were given up in the last 7 days. */
  abandonedWebhooks: count,
});

/** Times are milliseconds since 1970. An end is null while it is open. */
export const timeline = z.object({
  /** How many of the run's own events a checkpoint covers. */
  sealed: count,
  gaps: count,
  doubtfulClaims: count,
  unfinishedTasks: count,
  rows: z.array(
    z.object({
      id: text,
      runId: text,
      depth: count,
      step: text,
      kind: operationKind,
      name: text,
      status: z.enum(operationStatuses),
      start: count,
      end: count.nullable(),
      calls: z.array(z.tuple([count, count.nullable(), z.enum(['succeeded', 'failed', 'unknown']).nullable()])),
      /** Its first event. */
      seq: count,
      marks: z.array(z.enum([...played.options, 'gap', 'unpriced'])),
    }),
  ),
});

export const momentQuery = z.strictObject({ step: label });
export const diffQuery = z.strictObject({ with: z.string().regex(/^run_\w{26}$/, "must be a run's id") });
export const forkRequest = z.strictObject({
  at: label,
  result: z.unknown().optional(),
  input: z.string().regex(/\S/).optional(),
});

export const notification = z.object({
  type: z.enum(['run.needs_person', 'approval.expiring', 'run.ended']),
  timestamp: time,
  data: z.object({
    tenant: text,
    runId: text,
    agent: text,
    reason: text.optional(),
    status: text.optional(),
    approvalId: text.optional(),
    operationId: text.optional(),
    expiresAt: time.optional(),
  }),
});

export type Dimension = (typeof dimensions)[number];
export type Figure = (typeof figureNames)[number];
export type StatsRow = z.infer<typeof row>;
export type StatsQuery = z.infer<typeof statsQuery>;
export type Stats = z.infer<typeof stats>;
export type StatusView = z.infer<typeof statusView>;
export type Timeline = z.infer<typeof timeline>;
export type ForkRequest = z.infer<typeof forkRequest>;
export type Notification = z.infer<typeof notification>;
