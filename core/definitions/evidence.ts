import { z } from 'zod';
import { limits } from '../limits.js';
import { label, name, uniquelyNamed } from './schema.js';

const title = z.string().min(1).max(4096);
const bytes = z.union([z.string(), z.instanceof(Uint8Array) as z.ZodType<Uint8Array, Uint8Array>]);
/** Its bytes, their SHA-256, or `content: null` if it no longer exists. */
const identified = { content: bytes.nullable().optional(), sha256: z.hash('sha256').optional() };
const many = <T extends z.ZodType>(item: T) => z.array(item).max(limits.recordsPerCall);

export const artifactRecord = z
  .strictObject({
    name: title,
    ...identified,
    /** Its own label, such as a revision. ledgerun numbers the versions of a name in any case. */
    version: title.optional(),
    /** Ids or names of artifacts and documents. `'read'` is all that the model had read when it asked for this call. */
    derivedFrom: z.union([z.literal('read'), many(title)]).optional(),
  })
  .refine(({ content, sha256 }) => content !== undefined || sha256, 'It needs `content` or `sha256`');

export const retrievalRecord = z.strictObject({
  source: title,
  query: z.string().optional(),
  documents: many(
    z.strictObject({
      name: title,
      version: title.optional(),
      /** What was read of it, against which quotations are checked. Default: the call's result. */
      text: z.string().optional(),
      /** Default: `false`, an excerpt. */
      whole: z.boolean().optional(),
    }),
  ),
});

export const checkRecord = z.strictObject({
  name: title,
  testSet: title.optional(),
  testSetVersion: title.optional(),
  commit: title.optional(),
  /** What was tested differs from `commit`. */
  uncommitted: z.boolean().optional(),
  /** A name alone is its latest version. Default: every artifact, as it was when the call began. */
  artifacts: many(z.union([title, z.strictObject({ name: title, ...identified })])).optional(),
  /** The check passes if all of them do. */
  criteria: many(z.strictObject({ name: title, passed: z.boolean(), detail: z.string().optional() })).min(1),
});

/** A state is text, bytes or JSON, and null if the target does not exist. One that is left out was not observed. */
export const mutationRecord = z.strictObject({
  target: title,
  before: z.unknown().optional(),
  intended: z.unknown().optional(),
  after: z.unknown().optional(),
});

export type ArtifactRecord = z.input<typeof artifactRecord>;
export type RetrievalRecord = z.input<typeof retrievalRecord>;
export type CheckRecord = z.input<typeof checkRecord>;
export type MutationRecord = z.input<typeof mutationRecord>;

/** Each record is committed with the call's result. The first three give the ids under which they can be cited. */
export interface RecordKeeping {
  artifact(record: ArtifactRecord): string;
  retrieval(record: RetrievalRecord): string[];
  check(record: CheckRecord): string;
  mutation(record: MutationRecord): void;
}

const needs = <T extends z.ZodType>(item: T) => z.array(item).max(limits.criteria).optional();

export const tasks = uniquelyNamed(
  z
    .strictObject({
      name,
      description: z.string().max(limits.reasonChars).optional(),
      /** Each must exist. */
      artifacts: needs(label),
      /** The latest run of each must have passed, on the latest versions. */
      checks: needs(label),
      /** A person with each of these roles must have signed off the latest versions. */
      signOffs: needs(name),
    })
    .refine((task) => criteriaOf(task).length > 0, 'needs a criterion in `artifacts`, `checks` or `signOffs`'),
).refine((all) => all.length <= limits.criteria, `must be at most ${limits.criteria}`);

export interface Task {
  name: string;
  description?: string;
  artifacts?: string[];
  checks?: string[];
  signOffs?: string[];
}

export type CriterionKind = 'artifact' | 'check' | 'signoff';

export function criteriaOf({
  artifacts = [],
  checks = [],
  signOffs = [],
}: Task): { kind: CriterionKind; name: string }[] {
  const all = { artifact: artifacts, check: checks, signoff: signOffs };
  return Object.entries(all).flatMap(([kind, names]) => names.map((name) => ({ kind: kind as CriterionKind, name })));
}

export function criterionId(task: string, { kind, name }: { kind: CriterionKind; name: string }): string {
  return `${task}/${kind}:${name}`;
}

/** The tools with which an agent speaks. What they return is never a source. */
export const OWN_WORDS = ['claim', 'cite', 'note', 'begin_task'];
