import * as fc from 'fast-check';

const { SEED = '1', RUNS = '1' } = process.env;

/** SEED picks other inputs, and RUNS multiplies their number. */
export const depth = (numRuns = 200) => ({ seed: Number(SEED), numRuns: Math.ceil(numRuns * Number(RUNS)) });
export const TIMEOUT_MS = 90_000 * Math.max(1, Number(RUNS));

/** Text that is mostly made of the pieces that mean something to a parser. */
export const madeOf = (...pieces) =>
  fc.string({ unit: fc.oneof({ weight: 4, arbitrary: fc.constantFrom(...pieces) }, character), maxLength: 24 });

const character = fc.oneof(
  fc.string({ unit: 'binary-ascii', minLength: 1, maxLength: 1 }),
  fc.string({ unit: 'binary', minLength: 1, maxLength: 1 }),
);

export const awkwardText = fc.oneof(
  fc.constantFrom(
    ...['', ' ', '\0', 'a\0b', '\ud800', 'a\udc00', '__proto__', 'constructor', 'toString', '%', "'", '\\', '-1'],
    ...['1e999', '9'.repeat(30), '2147483648', '0000-01-01', '9999-12-31T23:59:59-23:59', '0001-01-01T00:00:00+23:59'],
    ...['a=\ud800', 'a:b:\0', 'é'.repeat(200), 'x'.repeat(5000), '99999999999d'],
  ),
  madeOf('\0', '\ud800', '\udfff', '"', '\\', '\n', '=', ':', 'a', '1'),
);

export const awkwardNumber = fc.oneof(
  fc.constantFrom(0, -1, 0.5, 1e-300, 2 ** 31, 2 ** 53 - 1, 2 ** 63, 1e308, -1e308),
  fc.nat(5),
);

export const { awkwardJson } = fc.letrec((tie) => ({
  awkwardJson: fc.oneof(
    { maxDepth: 3 },
    awkwardText,
    awkwardNumber,
    fc.constantFrom(null, true, false, { toString: 1, valueOf: 1 }),
    fc.array(tie('awkwardJson'), { maxLength: 3 }),
    fc.dictionary(awkwardText, tie('awkwardJson'), { maxKeys: 3, noNullPrototype: true }),
  ),
}));

/** Values that mostly fit a JSON Schema, so that they get past it. `known` has real values, by their field's name. */
export function nearly(schema, known = {}, field = '') {
  const within = (part, name = field) => nearly(part, known, name);
  const fitting = () => {
    const { type, properties, required = [], anyOf = schema.oneOf } = schema;
    if (known[field]) return fc.constantFrom(...known[field]);
    if (anyOf) return fc.oneof(...anyOf.map((part) => within(part)));
    if (schema.enum || 'const' in schema) return fc.constantFrom(...(schema.enum ?? [schema.const]));
    if (type === 'string') return fc.oneof(fc.constantFrom('a', '1', 'true', '1h', '2027-01-31'), awkwardText);
    if (type === 'number' || type === 'integer') return awkwardNumber;
    if (type === 'boolean') return fc.boolean();
    if (type === 'array') return fc.array(within(schema.items ?? {}), { maxLength: 2 });
    if (type !== 'object') return awkwardJson;
    if (!properties) return fc.dictionary(awkwardText, within(schema.additionalProperties ?? {}, ''), { maxKeys: 2 });
    // With many optional fields at once, one of them would nearly always be refused.
    const optional = Object.keys(properties).filter((name) => !required.includes(name));
    return fc
      .subarray(optional, { maxLength: Math.min(2, optional.length) })
      .chain((some) =>
        fc.record(Object.fromEntries([...required, ...some].map((name) => [name, within(properties[name], name)]))),
      );
  };
  return fc.oneof({ weight: 12, arbitrary: fitting() }, awkwardJson);
}

/** The bytes with a few of them replaced, removed or added. */
export function mutated(bytes) {
  return fc
    .tuple(fc.noBias(fc.nat(bytes.length - 1)), fc.nat(3), fc.uint8Array({ maxLength: 3 }))
    .map(([at, cut, added]) => Buffer.concat([bytes.subarray(0, at), added, bytes.subarray(at + cut)]))
    .filter((other) => !other.equals(bytes));
}

/** The bytes as a network might deliver them. */
export function inPieces(bytes) {
  return fc.array(fc.noBias(fc.nat(bytes.length)), { maxLength: 12 }).map((cuts) => {
    const ends = [...cuts.sort((a, b) => a - b), bytes.length];
    return ends.map((end, index) => bytes.subarray(ends[index - 1] ?? 0, end));
  });
}

/** A copy of some JSON in which one member, at any depth, has another value. */
export function altered(value) {
  const keys = typeof value === 'object' ? Object.keys(value ?? {}) : [];
  if (keys.length === 0) return awkwardJson;
  return fc
    .constantFrom(...keys)
    .chain((key) =>
      fc.oneof(awkwardJson, altered(value[key])).map((part) => Object.assign(structuredClone(value), { [key]: part })),
    );
}

/** What `work` gives, or nothing if it refuses as it should. Any other error is thrown on. */
export async function unlessRefused(work) {
  try {
    return await work();
  } catch (error) {
    if (error?.name !== 'LedgerunError') throw error;
  }
}
