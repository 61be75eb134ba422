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
