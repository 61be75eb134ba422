import type { Schema } from '../definitions/schema.js';

/** A value of a field that its schema marks as sensitive, with that field's name. */
export type Marked = [field: string, value: string];

const MARKED_DEPTH = 3;

/** Marks a field of a zod schema, so that views and exports mask its values. Tools and models still get them. */
export function sensitive<T extends { meta(data: { sensitive: boolean }): unknown; meta(): object | undefined }>(
  schema: T,
  depth = 0,
): T {
  // zod drops an object's own mark in `extend`, `pick` and the like, and keeps those of its fields.
  const { shape, safeExtend } = schema as { shape?: Record<string, T>; safeExtend?(fields: object): T };
  const fields = Object.entries(shape ?? {}).map(([name, field]) => [
    name,
    depth < MARKED_DEPTH ? sensitive(field, depth + 1) : field,
  ]);
  return (safeExtend?.call(schema, Object.fromEntries(fields)) ?? schema).meta({
    ...schema.meta(),
    sensitive: true,
  }) as T;
}

type Node = Record<string, unknown>;

const marking = new WeakMap<Schema, Node[]>();

/** The schema as JSON, for what it takes and what it gives, where that marks any field. */
function markingsOf(schema: Schema): Node[] {
  if (!marking.has(schema)) {
    const { input, output = input } = schema['~standard'].jsonSchema as Schema['~standard']['jsonSchema'] & {
      output?: Schema['~standard']['jsonSchema']['input'];
    };
    const sides = [input, output].map((side) =>
      side({ target: 'draft-07', libraryOptions: { unrepresentable: 'any' } }),
    );
    marking.set(
      schema,
      sides.filter((json) => JSON.stringify(json).includes('"sensitive":true')),
    );
  }
  return marking.get(schema) as Node[];
}

export function marksAny(schema: Schema | undefined): boolean {
  return schema !== undefined && markingsOf(schema).length > 0;
}

/** The value need not fit the schema: what a model got wrong is no less sensitive. */
export function markedIn(schema: Schema | undefined, json: string): Marked[] {
  const found = schema ? markingsOf(schema).flatMap((root) => markedBy(root, json)) : [];
  return found.length > 1 ? [...new Map(found.map((one) => [one.join('\n'), one])).values()] : found;
}

function markedBy(root: Node, json: string): Marked[] {
  const found: Marked[] = [];
  const alternatives = (node: unknown, depth = 0): Node[] => {
    if (typeof node !== 'object' || node === null || depth > 20) return [];
    const { $ref, anyOf = [], oneOf = [], allOf = [] } = node as Node;
    const target =
      typeof $ref === 'string'
        ? $ref
            .split('/')
            .slice(1)
            .reduce<unknown>((at, key) => (at as Node | undefined)?.[key], root)
        : undefined;
    return [node as Node, ...[target, anyOf, oneOf, allOf].flat().flatMap((other) => alternatives(other, depth + 1))];
  };
  const visit = (value: unknown, field: string, given: unknown[], isMarked: boolean): void => {
    const nodes = given.flatMap((node) => alternatives(node));
    const marked = isMarked || nodes.some((node) => node.sensitive === true);
    if (typeof value !== 'object') return void (marked && value !== '' && found.push([field, String(value)]));
    for (const [key, part] of marked || nodes.length > 0 ? Object.entries(value ?? {}) : []) {
      const below = nodes.flatMap(({ properties, additionalProperties, items }) =>
        Array.isArray(value) ? [items].flat() : [(properties as Node | undefined)?.[key] ?? additionalProperties],
      );
      // The keys of a record are data too.
      if (marked && !Array.isArray(value) && nodes.some(({ propertyNames }) => propertyNames)) found.push([field, key]);
      visit(part, Array.isArray(value) ? field : key, below, marked);
    }
  };
  try {
    visit(JSON.parse(json), '', [root], false);
  } catch {
    // What is not JSON has no fields.
  }
  return found;
}
