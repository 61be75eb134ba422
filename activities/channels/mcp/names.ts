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
