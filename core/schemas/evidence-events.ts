import { z } from 'zod';
import { event } from './event.js';
import { claimKind, count, noteKind, operationRef, contentRef as ref, text } from './fields.js';

// Names, targets and states are keyed digests here. So every verdict follows from events, and outlasts the content.
const made = { operationId: text, callId: text, id: text };
const record = { record: ref };
const citing = { ...record, cited: ref.optional() };

/** What a call left besides its result. */
export const recordEvents = [
  // `digest` is null if the artifact was removed.
  event('artifact.recorded', { ...made, name: text, digest: text.nullable(), derivedFrom: z.array(text) }, record),
  event(
    'retrieval.recorded',
    { ...made, documents: z.array(z.strictObject({ id: text, name: text, whole: z.boolean() })) },
    { ...record, texts: ref },
  ),
  // `tested` is null for every artifact. Without a digest, one is meant as it was when the call began.
  event(
    'check.recorded',
    {
      ...made,
      name: text,
      passed: z.boolean(),
      tested: z.array(z.strictObject({ name: text, digest: text.nullable().optional() })).nullable(),
    },
    record,
  ),
  // A state that is absent was not observed. The content has the one before, if it could be kept exactly.
  event(
    'mutation.recorded',
    { ...made, target: text, before: text.optional(), intended: text.optional(), after: text.optional() },
    { ...record, before: ref.optional() },
  ),

  // The agent's own words. `confirmed` is the runtime's: whether what it quotes stands in what was read.
  event('card.made', { ...made, source: text.nullable(), confirmed: z.boolean() }, citing),
  event('claim.made', { ...made, kind: claimKind, evidence: z.array(text.nullable()), confirmed: z.boolean() }, citing),
  event('note.made', { ...made, kind: noteKind }, record),
  event('task.begun', { ...made, task: text }, {}),
] as const;

export const decisionEvents = [
  event('task.signed', { task: text, role: text }, { reason: ref.optional() }),
  event(
    'exception.granted',
    { for: z.union([z.strictObject({ gap: text }), z.strictObject({ task: text, criterion: count })]) },
    { reason: ref },
  ),
  event('gaps.blocked', { gaps: z.array(text), next: text }, {}),
  // `dataSet` and `caseVersion` are digests of the suite's cases and of this one. `artifacts` are the versions that were judged.
  event(
    'evaluation.recorded',
    {
      dataSet: text,
      caseVersion: text,
      artifacts: z.array(text),
      criterion: text,
      version: text,
      by: z.enum(['rule', 'code', 'model']),
      judgeRun: text.optional(),
      passed: z.boolean(),
    },
    { case: ref, reason: ref },
  ),
  event('operation.undone', { operationId: text, by: operationRef }, {}),
  event('undo.disproved', { operationId: text, by: operationRef }, {}),
] as const;

export type RecordEvent = z.infer<(typeof recordEvents)[number]>;
