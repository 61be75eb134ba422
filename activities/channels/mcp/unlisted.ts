import type { McpOptions } from '../../../core/definitions/mcp-tools.js';
import { LedgerunError } from '../../../core/errors.js';

/** An MCP server does not list its tools, and this process has no earlier list. */
export class Unlisted extends LedgerunError {
  readonly server: string;

  constructor({ name, url, credential }: McpOptions, cause: unknown) {
    const suspects = `${url ? 'URL' : 'command'}${credential ? `, and the credential ${credential.name}` : ''}`;
    super('unavailable', `The MCP server ${name} does not list its tools. Check its ${suspects}.`, { cause });
    this.server = name;
  }
}
