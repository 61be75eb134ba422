import { z } from 'zod';
import { LedgerunError, messageOf } from '../errors.js';

interface Issue {
  readonly message: string;
  readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
}

type Validation<T> = { readonly value: T; readonly issues?: undefined } | { readonly issues: readonly Issue[] };

/** A zod schema, or any Standard Schema that can describe itself as JSON Schema. */
export interface Schema<T = unknown> {
  readonly '~standard': {
    readonly validate: (value: unknown) => Validation<T> | Promise<Validation<T>>;
    readonly jsonSchema: {
      readonly input: (options: {
        target: string;
        libraryOptions?: Record<string, unknown>;
      }) => Record<string, unknown>;
    };
  };
}

type Node = Record<string, unknown>;

const described = new WeakMap<Schema, Node>();

export function jsonSchemaOf(schema: Schema): Record<string, unknown> {
  let json = described.get(schema);
  if (!json) {
    const describe = (): Node =>
      JSON.parse(JSON.stringify(schema['~standard'].jsonSchema.input({ target: 'draft-07' })), closed);
    const first = describe();
    // A generated default, such as a random id, is described by one sample, which a model would copy.
    json = JSON.stringify(first).includes('"default":') ? withoutDefaults(first, describe()) : first;
    described.set(schema, json);
  }
  return json;
}

/** Leaves out the defaults of a JSON Schema, but for those that `kept` has too. */
export function withoutDefaults(node: Node, kept?: Node, isFields = false): Node {
  const entries = Object.entries(node).flatMap(([key, part]) => {
    const twin = kept?.[key];
    if (key === 'default' && !isFields) return JSON.stringify(part) === JSON.stringify(twin) ? [[key, part]] : [];
    if (typeof part !== 'object' || part === null) return [[key, part]];
    const inner = withoutDefaults(part as Node, twin as Node | undefined, key === 'properties' && !isFields);
    return [[key, Array.isArray(part) ? Object.values(inner) : inner]];
  });
  return Object.fromEntries(entries);
}

/** Providers' strict modes refuse an object schema that is silent about other keys. */
function closed(key: string, node: { type?: unknown; properties?: unknown } | null): unknown {
  // They also refuse a keyword that they do not know.
  if (key === 'sensitive' && typeof node === 'boolean') return undefined;
  return node?.type === 'object' && node.properties ? { additionalProperties: false, ...node } : node;
}

export function describeIssues(issues: readonly Issue[]): string {
  const lines = issues.slice(0, 20).map(({ path = [], message }) => {
    const place = path.map((part) => String(typeof part === 'object' ? part.key : part)).join('.');
    return place ? `${place}: ${message}` : message;
  });
  return lines.join('; ');
}

/** A refinement that throws counts as a failed one. */
export async function validate<T>(schema: Schema<T>, value: unknown): Promise<{ value: T } | { problem: string }> {
  try {
    const result = await schema['~standard'].validate(value);
    return result.issues ? { problem: describeIssues(result.issues) } : { value: result.value };
  } catch (error) {
    return { problem: messageOf(error) };
  }
}

/** Throws an error that names `subject` and each bad field. */
export function check<T>(shape: z.ZodType<T>, value: unknown, subject: string): T {
  const result = shape.safeParse(value);
  if (result.success) return result.data;
  throw new LedgerunError('invalid', `${subject} is not valid. ${describeIssues(result.error.issues)}`);
}

export const anySchema = z.custom<Schema>(
  (value) => typeof (value as Schema | undefined)?.['~standard']?.jsonSchema?.input === 'function',
  { message: 'must be a zod 4 schema, such as z.object({ order: z.string() })', abort: true },
);

/** A schema that a model must fill, which providers accept only for objects. */
export const objectSchema = anySchema.superRefine((schema, context) => {
  try {
    if (jsonSchemaOf(schema).type !== 'object') context.addIssue('must describe an object: wrap it in z.object({ … })');
  } catch (error) {
    context.addIssue(`${messageOf(error)}. A model writes JSON, so use JSON types, such as z.iso.date() for a date`);
  }
});

// Not `z.custom`, whose message would replace that of a union around it.
export const callback = z.instanceof(Function, { error: 'must be a function' });

/** The names that every model provider accepts for a tool. */
export const name = z.string().regex(/^[\w-]{1,64}$/, 'must be 1 to 64 letters, digits, "_" or "-"');

/** A short identifier that is stored in the clear. */
export const label = z.string().regex(/^[^\p{Cc}\p{Cs}]{1,200}$/u, 'must be 1 to 200 characters on one line');

export function uniquelyNamed<T extends { name: string }>(item: z.ZodType<T>): z.ZodType<T[]> {
  return z.array(item).superRefine((items, context) => {
    const twice = items.find((one, index) => items.findIndex((other) => other.name === one.name) < index);
    if (twice) context.addIssue(`two are named "${twice.name}": rename one`);
  });
}
