import { limits } from './limits.js';

/** Whether parsed JSON nests so deeply that recursive code, ours or a schema's, could overflow the stack. */
export function isTooDeep(value: unknown, levels: number = limits.jsonDepth): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return levels <= 0 || Object.values(value).some((child) => isTooDeep(child, levels - 1));
}

/** Cuts text to `maxChars`, and says so. */
export function cut(text: string, maxChars: number): string {
  if (text.length <= maxChars) return text;
  return `${text.slice(0, maxChars).toWellFormed()}\n[cut: the first ${maxChars} of ${text.length} characters]`;
}

/** Whether JSON holds all of a value. */
export function isPlain(value: unknown, depth = 0): boolean {
  if (typeof value !== 'object') return ['string', 'boolean'].includes(typeof value) || Number.isFinite(value);
  if (value === null) return true;
  const isArray = Array.isArray(value);
  if (depth > limits.jsonDepth || (!isArray && Object.getPrototypeOf(value) !== Object.prototype)) return false;
  return Object.values(value).every((child) => (child === undefined && !isArray) || isPlain(child, depth + 1));
}

/** An id past 2^53 keeps its digits, as text. */
export function parseExactly(json: string): unknown {
  const value: unknown = JSON.parse(json);
  if (!/(^|[:,[])\s*-?\d{16}/.test(json)) return value;
  // One pattern for a whole string would overflow the stack on a string with millions of escapes.
  let isInString = false;
  const exact = (token: string): string => {
    if (token === '"') isInString = !isInString;
    return !isInString && /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${token}"` : token;
  };
  return JSON.parse(json.replace(/\\["\\]|"|-?\d[\d.eE+-]*/g, exact));
}

/** For `JSON.stringify`. Canonical JSON would do, but it refuses the lone surrogates that text from outside can hold. */
export function sortedKeys(_key: string, value: unknown): unknown {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}
