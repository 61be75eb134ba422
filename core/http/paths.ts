import { z } from 'zod';

const PLACEHOLDER = /\{(\w+)\}/g;

export const pathTemplate = z
  .string()
  .regex(
    /^(?!\/\/)(?=\/)(\/(?!:)([\w.~:@!$&'()+,;=%-]|\{\w+\})*)*(\/\*)?$/,
    'must be a path without a query, such as /v1/orders/{id}',
  );

export function placeholdersOf(template: string): string[] {
  return [...template.matchAll(PLACEHOLDER)].map(([, name]) => name as string);
}

/** Some servers decode a path before they resolve it, so encoding the slashes is not enough. */
export function climbs(path: string): boolean {
  return /(^|[/\\])\.\.?([/\\;]|$)/.test(path);
}

/** Each value stays inside its segment. Throws for one that cannot. */
export function fillPath(template: string, values: Record<string, unknown>): string {
  return template.replace(PLACEHOLDER, (_, name: string) => {
    const value = values[name];
    if (!['string', 'number', 'boolean'].includes(typeof value) || value === '')
      throw new Error(`${name} is part of the path, so it must be text or a number, and not empty.`);
    if (climbs(String(value))) throw new Error(`${name} is part of the path, so it cannot hold "." or ".." as a step.`);
    return encodeURIComponent(String(value));
  });
}

/** Throws if the path is not encoded properly. */
export function segmentsOf(path: string): string[] {
  return path.split('/').filter(Boolean).map(decodeURIComponent);
}

/** Ignores letter case and empty segments, as many vendors do. Else a respelling would slip past a rule. */
export function matchPath(template: string, segments: string[]): Record<string, string> | undefined {
  const parts = template.split('/').filter(Boolean);
  const isOpen = parts.at(-1) === '*' && parts.pop();
  if (isOpen ? segments.length < parts.length : segments.length !== parts.length) return undefined;
  const params: [string, string][] = [];
  for (const [index, part] of parts.entries()) {
    const found = matchSegment(part, segments[index] as string);
    if (!found) return undefined;
    params.push(...found);
  }
  return Object.fromEntries(params);
}

/** Earlier placeholders take as much as they can. A pattern would backtrack for minutes where there are three. */
function matchSegment(part: string, segment: string): [string, string][] | undefined {
  const names = placeholdersOf(part);
  const literals = part.split(/\{\w+\}/).map((literal) => lowered(decoded(literal)));
  const text = lowered(segment);
  const last = literals.pop() as string;
  if (names.length === 0) return text === last ? [] : undefined;
  if (!text.endsWith(last)) return undefined;
  const found: [string, string][] = [];
  let end = text.length - last.length;
  for (const [index, literal] of [...literals.entries()].reverse()) {
    const at = text.lastIndexOf(literal, index === 0 ? 0 : end - literal.length - 1);
    if (at < 0 || at + literal.length >= end) return undefined;
    found.unshift([names[index] as string, segment.slice(at + literal.length, end)]);
    end = at;
  }
  return found;
}

/** Only ASCII, so that the length stays the same. */
function lowered(text: string): string {
  return text.replace(/[A-Z]+/g, (letters) => letters.toLowerCase());
}

/** Segments come decoded, so a template's `%20` stands for a space. A `%` that encodes nothing is itself. */
function decoded(literal: string): string {
  try {
    return decodeURIComponent(literal);
  } catch {
    return literal;
  }
}
