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
export function climbs(decoded: string): boolean {
  return /(^|[/\\])\.\.?([/\\;]|$)/.test(decoded);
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
  const params: Record<string, string> = {};
  for (const [index, part] of parts.entries()) {
    const pattern = part.replace(/[.$()+]/g, '\\$&').replace(PLACEHOLDER, '(?<$1>.+)');
    const match = new RegExp(`^${pattern}$`, 'is').exec(segments[index] as string);
    if (!match) return undefined;
    Object.assign(params, match.groups);
  }
  return params;
}
