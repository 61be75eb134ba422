import { jsonSchemaOf, validate } from './definitions/schema.js';
import type { AnyTool } from './definitions/tool.js';
import { messageOf } from './errors.js';
import { isTooDeep, sortedKeys } from './json.js';
import { limits } from './limits.js';
import { pictureOf, revive } from './picture.js';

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
  const result = await validate(tool.input, given);
  if ('problem' in result) return result;
  try {
    return { given, args: result.value, json: JSON.stringify(pictureOf(result.value)) };
  } catch (error) {
    return { problem: `The tool's schema makes something of them that cannot be recorded. ${messageOf(error)}` };
  }
}

/** Whether the schema has changed nothing, and added nothing. */
export function isAsGiven({ given, json }: Arguments): boolean {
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
  anyOf?: Node[];
  oneOf?: Node[];
  default?: unknown;
}

/** Leaves out the defaults that a schema makes anew each time, such as a random id. They do not make a call another. */
export function withoutGenerated(tool: AnyTool, given: unknown, picture: unknown): unknown {
  const visit = (nodes: Node[], asked: unknown, value: unknown): unknown => {
    if (typeof value !== 'object' || value === null || nodes.length === 0) return value;
    const all = nodes.flatMap((node) => [node, ...(node.anyOf ?? []), ...(node.oneOf ?? [])]);
    const own = Object(asked) as Record<string, unknown>;
    if (Array.isArray(value)) {
      const items = all.flatMap((node) => node.items ?? []);
      return value.map((item, index) => visit(items, own[index], item));
    }
    const fields = Object.entries(value).flatMap(([key, part]) => {
      const below = all.flatMap(({ properties = {} }) =>
        Object.hasOwn(properties, key) ? (properties[key] as Node) : [],
      );
      const isDeclared = (node: Node): boolean => JSON.stringify(node.default) === JSON.stringify(part);
      const isGenerated = !Object.hasOwn(own, key) && below.length > 0 && !below.some(isDeclared);
      return isGenerated ? [] : [[key, visit(below, own[key], part)]];
    });
    return Object.fromEntries(fields);
  };
  return visit([jsonSchemaOf(tool.input) as Node], given, picture);
}

/** Today's picture of a call, or the one of `recorded` that differs from it only in generated defaults. */
export function amongRecorded(tool: AnyTool, { given, json }: Arguments, recorded: unknown[]): unknown {
  const textOf = (picture: unknown): string => JSON.stringify(withoutGenerated(tool, given, picture), sortedKeys);
  const now: unknown = JSON.parse(json);
  const wanted = textOf(now);
  return wanted === JSON.stringify(now, sortedKeys) ? now : (recorded.find((then) => textOf(then) === wanted) ?? now);
}
