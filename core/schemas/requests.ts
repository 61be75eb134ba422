import { z } from 'zod';
import { tasks } from '../definitions/evidence.js';
import { budgetSettings } from '../definitions/limits.js';
import { label, name } from '../definitions/schema.js';
import { duration } from '../duration.js';
import { limits } from '../limits.js';
import { approvalStatuses, operationStatuses, runStatuses } from '../state/run.js';
import { runInput } from './messages.js';

const reason = z.string().max(limits.reasonChars);
/** The person for whom a platform with the role `delegate` acts. */
const onBehalfOf = label.optional();
const labelKey = z.string().regex(/^[\w./-]{1,64}$/, 'must be 1 to 64 letters, digits, "_", ".", "/" or "-"');

/** A tool's name, for the whole run, or one call with its exact `args`. */
const grant = z.union([
  name,
  z.strictObject({ tool: name, args: z.unknown().optional(), expires: duration.optional() }),
]);

export const launchRequest = z.strictObject({
  agent: z.string().max(200),
  input: runInput,
  work: label.optional(),
  context: z.unknown().optional(),
  budget: budgetSettings.optional(),
  labels: z
    .record(labelKey, label)
    .refine((labels) => Object.keys(labels).length <= limits.labels, `must be at most ${limits.labels}`)
    .optional(),
  subjects: z.array(label).max(limits.subjects).optional(),
  purpose: label.optional(),
  tenant: name.optional(),
  onBehalfOf,
  grants: z.array(grant).max(limits.grants).optional(),
  /** In place of the agent's own. */
  tasks: tasks.optional(),
  stream: z.boolean().optional(),
});

export const exceptionRequest = z.strictObject({
  /** The id of a gap or of a criterion, as the report has it. */
  for: z.string().max(400),
  reason: reason.regex(/\S/, 'must say why it is acceptable'),
});
export const signOffRequest = z.strictObject({ task: name, role: name.optional(), reason: reason.optional() });
export const undoRequest = z.strictObject({ operation: label.optional(), reason: reason.optional() });

export const messageRequest = z.strictObject({ text: z.string().regex(/\S/, 'must not be empty') });
export const reasonRequest = z.strictObject({ reason: reason.optional() });
export const resumeRequest = z.strictObject({
  budget: budgetSettings.optional(),
  /** For today alone. */
  tenantBudget: budgetSettings.optional(),
  reason: reason.optional(),
});
export const revocationRequest = z
  .strictObject({
    agent: label.optional(),
    initiator: label.optional(),
    work: label.optional(),
    reason: reason.optional(),
  })
  .refine(
    ({ agent, initiator, work }) => agent ?? initiator ?? work,
    'Name an `agent`, an `initiator` or a `work` reference',
  );
export const approveRequest = z.strictObject({
  digest: z.string("must be the request's `digest`, which binds the approval to what you were shown"),
  /** Approve these arguments in place of those that were asked for. */
  args: z.unknown().optional(),
  reason: reason.optional(),
  onBehalfOf,
});
export const denyRequest = z.strictObject({ digest: z.string().optional(), reason: reason.optional(), onBehalfOf });
export const settleRequest = z.strictObject({
  outcome: z.enum(['succeeded', 'failed']),
  result: z.unknown().optional(),
  reason: reason.regex(/\S/, 'must say how you know'),
  onBehalfOf,
});

const limit = (standard: number) => z.coerce.number<number>().int().min(1).max(limits.pageSize).default(standard);
export const page = { after: label.optional(), limit: limit(50) };
export const date = z.union([z.iso.datetime({ offset: true }), z.iso.date()], 'must be a date such as 2027-01-31');
/** Free text that goes into a query. PostgreSQL takes no NUL. */
export const sought = z
  .string()
  .max(500)
  .refine((text) => !text.includes('\0'), 'must not hold a NUL character');

export const runQuery = z.strictObject({ wait: z.coerce.number<number>().min(0).max(60).optional() });

export const runsQuery = z.strictObject({
  agent: label.optional(),
  status: z.enum(runStatuses).optional(),
  work: label.optional(),
  label: z
    .string()
    .regex(/^[^=\p{Cc}]+=\P{Cc}+$/u, 'must be KEY=VALUE')
    .optional(),
  subject: label.optional(),
  /** The descendants of this run. */
  under: label.optional(),
  /** Only those that wait to be resumed. */
  paused: z.stringbool().optional(),
  /** Those behind a figure of the overview, as in `failures:tool:pay`. */
  used: sought.optional(),
  /** Started at or after. */
  since: date.optional(),
  /** Started before. */
  until: date.optional(),
  ...page,
});

export const approvalsQuery = z.strictObject({
  status: z.enum(approvalStatuses).optional(),
  /** This run's, and its descendants'. */
  run: label.optional(),
  ...page,
});

export const writesQuery = approvalsQuery.extend({ status: z.enum(operationStatuses).optional() });
export const operationsQuery = z.strictObject({ id: label.optional(), ...page, limit: limit(200) });
export const eventsQuery = z.strictObject({
  after: z.coerce
    .number<number>()
    .int()
    .min(0)
    .max(2 ** 31 - 1)
    .default(0),
  limit: limit(200),
});

export const streamQuery = z.strictObject({
  /** The id of the last item that you have. That of an event is its `seq`. */
  after: z
    .string()
    .regex(/^\d{1,9}(\.\w{1,40}-\d{1,9}){0,32}$/, 'must be the id of an item of this stream')
    .default('0'),
  text: z.stringbool().default(false),
});

export type RevocationRequest = z.infer<typeof revocationRequest>;
export type LaunchRequest = z.infer<typeof launchRequest>;
export type ResumeRequest = z.infer<typeof resumeRequest>;
export type ApproveRequest = z.infer<typeof approveRequest>;
export type DenyRequest = z.infer<typeof denyRequest>;
export type SettleRequest = z.infer<typeof settleRequest>;
export type RunsQuery = z.infer<typeof runsQuery>;
export type ApprovalsQuery = z.infer<typeof approvalsQuery>;
export type WritesQuery = z.infer<typeof writesQuery>;
export type OperationsQuery = z.infer<typeof operationsQuery>;
export type EventsQuery = z.infer<typeof eventsQuery>;
export type ExceptionRequest = z.infer<typeof exceptionRequest>;
export type SignOffRequest = z.infer<typeof signOffRequest>;
export type UndoRequest = z.infer<typeof undoRequest>;
