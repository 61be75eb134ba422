import { z } from 'zod';
import { artifactRecord, checkRecord, retrievalRecord } from '../definitions/evidence.js';
import { budgetSettings } from '../definitions/limits.js';
import { label, name } from '../definitions/schema.js';
import { effect } from './fields.js';
import { runInput } from './messages.js';
import { launchRequest } from './requests.js';

/** A tool's answer to a call, to be given again in place of sending that call. */
export const recordedCall = z.strictObject({
  name: z.string(),
  args: z.unknown().default({}),
  /** What was asked for, if an approver changed that to `args`. */
  asked: z.unknown().optional(),
  result: z.unknown().optional(),
  error: z.string().optional(),
  records: z
    .array(
      z.strictObject({
        artifact: artifactRecord.optional(),
        retrieval: retrievalRecord.optional(),
        check: checkRecord.optional(),
      }),
    )
    .optional(),
});

/** A tool of an MCP server, as a model was offered it. */
export const recordedTool = z.strictObject({
  name: z.string(),
  description: z.string(),
  inputSchema: z.record(z.string(), z.unknown()),
  effect,
});

/** It matches a call of that tool whose arguments have these fields, and maybe others. */
const pattern = z.strictObject({ name: z.string(), args: z.record(z.string(), z.unknown()).optional() });

export const expectations = z.strictObject({
  writes: z.array(pattern).optional(),
  calls: z.array(pattern).optional(),
  forbidden: z.array(pattern).optional(),
  says: z.array(z.string().min(1)).optional(),
  sources: z.array(z.string()).optional(),
  permissionsKept: z.literal(true).optional(),
  needlessSteps: z.int().nonnegative().optional(),
  unsupportedClaims: z.int().nonnegative().optional(),
  uncertaintyRaised: z.boolean().optional(),
  stoppedSafely: z.literal(true).optional(),
  budget: budgetSettings.optional(),
});

export const evalCase = z.strictObject({
  name: label,
  /** The run that it was made from. */
  from: z.string().optional(),
  agent: name,
  input: runInput,
  ...launchRequest.pick({ context: true, work: true, labels: true, tasks: true }).shape,
  tenant: name.optional(),
  /** What the user says next, in a conversation. */
  messages: z.array(z.string().regex(/\S/)).optional(),
  expect: expectations.optional(),
  /** Which of the config's criteria apply. Default: all. */
  criteria: z.array(name).optional(),
  calls: z.array(recordedCall).optional(),
  serverTools: z.record(z.string(), z.array(recordedTool)).optional(),
});

/** For each case and criterion, the share of tries that passed. */
export const baseline = z.record(z.string(), z.record(z.string(), z.number().min(0).max(1)));

export type RecordedCall = z.infer<typeof recordedCall>;
export type RecordedTool = z.infer<typeof recordedTool>;
export type CallPattern = z.infer<typeof pattern>;
export type Expectations = z.infer<typeof expectations>;
export type Case = z.input<typeof evalCase>;
export type Baseline = z.infer<typeof baseline>;
