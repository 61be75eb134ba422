import type { McpOptions } from '../../../core/definitions/mcp-tools.js';
import { sha256 } from '../../../trail/keys/crypto.js';

const NAME_CHARS = 64;

export const prefixOf = ({ name, prefix = `${name}_` }: McpOptions): string => prefix;

/** A server's name for a tool, as a model is offered it. */
export function offeredName(options: McpOptions, theirs: string): string {
  const name = prefixOf(options) + theirs;
  const fits = /^[\w-]+$/.test(name) && name.length <= NAME_CHARS;
  return fits ? name : `${name.replace(/[^\w-]/g, '_').slice(0, NAME_CHARS - 7)}_${sha256(name).slice(0, 6)}`;
}

/** A misspelt name would silently lose its tool or its rule. It is no error, since a tool may come later. */
export function missingNames(
  { name, only = [], tools = {} }: McpOptions,
  listed: { name: string }[],
): string | undefined {
  const theirs = new Set(listed.map((tool) => tool.name));
  const missing = [...new Set([...only, ...Object.keys(tools)])].filter((one) => !theirs.has(one));
  if (missing.length === 0) return undefined;
  return `The MCP server ${name} lists no tool ${missing.join(' or ')}. Check the names in its \`only\` and \`tools\`.`;
}
