import { z } from 'zod';
import { type Credential, credentialShape, variable } from './credential.js';
import { check, name } from './schema.js';
import type { AnyTool } from './tool.js';
import { timeout, toolRules } from './tool-rules.js';

export type McpToolRules = Pick<AnyTool, keyof typeof toolRules>;

export interface McpOptions {
  name: string;
  /** For a server on stdio: the program and its arguments. */
  command?: string[];
  cwd?: string;
  /** Besides these, it inherits only the likes of PATH and HOME. */
  env?: Record<string, string>;
  /** The variable in which it gets the credential's secret. */
  secretEnv?: string;
  /** For a server on streamable HTTP. */
  url?: string;
  credential?: Credential;
  /** Believe what the server's annotations say of its tools. Default: `false`, so each is irreversible. */
  trusted?: boolean;
  /** The only tools to offer, by the server's names. */
  only?: string[];
  /** Your rules, by the server's names. */
  tools?: Record<string, McpToolRules>;
  /** Goes before each tool's name. Default: `name` and `_`. */
  prefix?: string;
  timeout?: AnyTool['timeout'];
}

/** Stands in a list of tools for all that a server has at the time of a call. */
export interface McpServer {
  name: string;
  mcp: McpOptions;
}

const options = z
  .strictObject({
    name,
    command: z.array(z.string(), "must be a list such as ['npx', 'some-server']").min(1).optional(),
    cwd: z.string().optional(),
    env: z.record(z.string(), z.string()).optional(),
    secretEnv: variable.optional(),
    url: z.url({ protocol: /^https?$/ }).optional(),
    credential: credentialShape.optional(),
    trusted: z.boolean().optional(),
    only: z.array(z.string()).optional(),
    tools: z.record(z.string(), z.strictObject(toolRules)).optional(),
    prefix: z.union([name, z.literal('')]).optional(),
    timeout: timeout.optional(),
  })
  .refine(({ command, url }) => !command !== !url, 'It needs a `command` or a `url`, and not both')
  .refine(
    ({ command, credential, secretEnv }) => !command || !credential === !secretEnv,
    'A server on stdio gets its `credential` in the variable that `secretEnv` names: give both',
  )
  .refine(
    ({ url, credential }) =>
      !url || !credential || (credential.origin && URL.parse(url)?.origin === URL.parse(credential.origin)?.origin),
    "The `url` must be at its credential's `origin`",
  );

/** The tools of an MCP server, to spread into an agent's `tools`. The server is reached when a run needs it. */
export function mcpTools(mcp: McpOptions): McpServer[] {
  check(options, mcp, `The MCP server "${mcp?.name}"`);
  return [{ name: mcp.name, mcp }];
}

export function isMcpServer(tool: unknown): tool is McpServer {
  return typeof (tool as McpServer | undefined)?.mcp === 'object';
}
