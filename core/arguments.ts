import { jsonSchemaOf } from './definitions/schema.js';
import type { AnyTool } from './definitions/tool.js';
import { messageOf } from './errors.js';
import { isTooDeep, sortedKeys } from './json.js';
import { limits } from './limits.js';
import { depict, revive } from './picture.js';

export interface Arguments {
  /** As the caller wrote them. */
  given: unknown;
  /** As the schema made them, and the tool gets them. */
  args: unknown;
  /** A picture of `args`, for approvers and the record. */
  json: string;
}

export async function parseArguments(tool: AnyTool, text: string): Promise<Arguments | { problem: string }> {
  let given: unknown;
  try {
    given = JSON.parse(text.trim() || '{}');
  } catch (error) {
    return { problem: `They are not JSON: ${messageOf(error)}` };
  }
  if (isTooDeep(given)) return { problem: `They nest deeper than ${limits.jsonDepth} levels.` };
  const result = await depict(tool.input, given);
  return 'problem' in result ? result : { given, args: result.value, json: JSON.stringify(result.picture) };
}

/** Whether the schema has changed nothing, and added nothing. */
export function isAsGiven({ given, json }: Arguments): boolean {
  if (json === JSON.stringify(given)) return true;
  return JSON.stringify(JSON.parse(json), sortedKeys) === JSON.stringify(given, sortedKeys);
}

/** The arguments that `json` records, whatever the schema would make up now. Nothing, if they cannot be made again. */
export function asRecorded({ given, args }: Arguments, json: string): Arguments | undefined {
  try {
    return { given, args: revive(JSON.parse(json), args), json };
  } catch {
    return undefined;
  }
}

interface Node {
  properties?: Record<string, Node>;
  items?: Node;
  additionalProperties?: unknown;
  default?: unknown;
}

/** What the caller wrote, however they spelt it: with the schema's fixed defaults, and without fields that it drops. */
export function asMeant(tool: AnyTool, { given, json }: Arguments): unknown {
  const visit = (node: Node | undefined, value: unknown, made: unknown): unknown => {
    if (Array.isArray(value)) return value.map((item, index) => visit(node?.items, item, Object(made)[index]));
    // Any other change may depend on the clock, as from "in an hour" to a date.
    if (typeof value !== 'object' || value === null) return lettersOf(value) === lettersOf(made) ? made : value;
    const { properties = {}, additionalProperties } = node ?? {};
    const keys = Object.keys({ ...(additionalProperties !== false && value), ...properties });
    const fields = keys.map((key) => {
      const [field, part] = [properties[key], Object(made)[key]];
      if (Object.hasOwn(value, key)) return [key, visit(field, Object(value)[key], part)];
      return [key, JSON.stringify(field?.default) === JSON.stringify(part) ? part : undefined];
    });
    return Object.fromEntries(fields);
  };
  return visit(jsonSchemaOf(tool.input), given, JSON.parse(json));
}

function lettersOf(value: unknown): string | undefined {
  if (value === undefined) return undefined;
  return (typeof value === 'string' ? value : JSON.stringify(value)).toLowerCase().replace(/[^\p{L}\p{N}]/gu, '');
}
