// A schema can make values that JSON cannot hold, such as dates, sets and amounts of money. Their picture is JSON.
import { type Schema, validate } from './definitions/schema.js';
import { messageOf } from './errors.js';
import { isPlain } from './json.js';
import { limits } from './limits.js';

const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && [null, Object.prototype].includes(Object.getPrototypeOf(value));

/** Throws if a picture would hide some of the value. */
export function pictureOf(value: unknown, depth = 0): unknown {
  if (value === undefined || isPlain(value, depth)) return value;
  if (depth > limits.jsonDepth) throw new Error('It nests too deeply, or holds itself.');
  if (typeof value === 'bigint' || typeof value === 'number') return String(value);
  const object = Object(value);
  if (typeof object.toJSON === 'function') return pictureOf(object.toJSON(), depth + 1);
  if (Symbol.iterator in object) return [...object].map((item) => pictureOf(item, depth + 1) ?? null);
  if (value instanceof RegExp) return String(value);
  const fields = Object.entries(object);
  if (fields.length === 0 && !isRecord(value))
    throw new Error(`A ${object.constructor?.name} has no fields to show. Give it a toJSON, or make it in \`run\`.`);
  return Object.fromEntries(fields.map(([key, part]) => [key, pictureOf(part, depth + 1)]));
}

/** What a schema makes of a value, and the picture of that. */
export async function depict(
  schema: Schema,
  given: unknown,
): Promise<{ value: unknown; picture: unknown } | { problem: string }> {
  const result = await validate(schema, given);
  try {
    return 'value' in result ? { ...result, picture: pictureOf(result.value) } : result;
  } catch (error) {
    return { problem: `The schema makes something that cannot be recorded. ${messageOf(error)}` };
  }
}

/** The value that a picture shows, with the types that `like` has. Throws if that takes another object than `like`'s. */
export function revive(picture: unknown, like: unknown): unknown {
  if (like === undefined || isPlain(like)) return picture;
  if (like instanceof Date && typeof picture === 'string') return new Date(picture);
  if (typeof like === 'bigint') return BigInt(picture as string);
  if (Array.isArray(like) && Array.isArray(picture)) return picture.map((item, index) => revive(item, like[index]));
  if (isRecord(like) && isRecord(picture))
    return Object.fromEntries(
      Object.entries(picture).map(([key, part]) => [
        key,
        revive(part, Object.hasOwn(like, key) ? like[key] : undefined),
      ]),
    );
  if (JSON.stringify(pictureOf(like)) === JSON.stringify(picture)) return like;
  throw new Error('The value is no longer that of the picture.');
}
