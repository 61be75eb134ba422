import { limits } from './limits.js';

/** Whether parsed JSON nests so deeply that recursive code, ours or a schema's, could overflow the stack. */
export function isTooDeep(value: unknown, depth = 0): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return depth >= limits.jsonDepth || Object.values(value).some((child) => isTooDeep(child, depth + 1));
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
