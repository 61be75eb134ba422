import { limits } from './limits.js';
import type { Ids } from './schemas/fields.js';
import type { Marked } from './text/marks.js';

/** The value at a name, or at a dotted path such as `order.id`. */
function valueAt(value: unknown, path: string): unknown {
  const step = (node: unknown, key: string): unknown =>
    typeof node === 'object' && node !== null ? (node as Record<string, unknown>)[key] : undefined;
  return step(value, path) ?? path.split('.').reduce(step, value);
}

/** Those of the chosen fields that hold an id. Longer text, and what is marked as sensitive, stays out of the journal. */
export function idsOf(chosen: string[] | undefined, marked: Marked[], ...sources: unknown[]): Ids | undefined {
  const found = (chosen ?? []).flatMap((path) => {
    const value = sources.map((source) => valueAt(source, path)).find((one) => one !== undefined);
    const text = ['string', 'number'].includes(typeof value) ? String(value) : '';
    const isId = text.length <= limits.idChars && /^[^\p{C}\s]+$/u.test(text);
    return isId && !marked.some(([, hidden]) => hidden === text) ? [[path, text]] : [];
  });
  return found.length > 0 ? Object.fromEntries(found) : undefined;
}
