import { Connection } from '../../activities/channels/mcp/connection.js';
import { missingNames } from '../../activities/channels/mcp/names.js';
import { Unlisted } from '../../activities/channels/mcp/unlisted.js';
import { secretOf } from '../../activities/gate/secrets.js';
import { allAgents, type Config } from '../../core/definitions/config.js';
import { isMcpServer, type McpOptions } from '../../core/definitions/mcp-tools.js';
import type { RunInfo } from '../../core/definitions/tool.js';
import { messageOf, withCause } from '../../core/errors.js';
import { count } from '../../core/text/format.js';
import { discover } from '../../service/access/oidc.js';
import type { Diagnoses } from './diagnoses.js';

/** The MCP servers and the issuer that the config names. `mayUse` says whether a credential is known to be unlocked. */
export async function checkServices(
  found: Diagnoses,
  config: Config,
  mayUse: (name: string) => boolean,
): Promise<void> {
  const servers = allAgents(config).flatMap(({ tools = [] }) => tools.filter(isMcpServer).map(({ mcp }) => mcp));
  for (const server of new Set(servers)) {
    const { name, credential } = server;
    if (!credential || (mayUse(credential.name) && ('env' in credential.secret || 'file' in credential.secret)))
      await found.attempt(`mcp ${name}`, () => checkMcpServer(found, server));
    else found.add('ok', `mcp ${name}`, 'It was not tried: its secret is made for each run, or may be locked');
  }
  const issuer = config.oidc?.issuer;
  if (!issuer) return;
  await discover(issuer).then(
    () => found.add('ok', 'oidc', issuer),
    (error) => found.add('problem', 'oidc', `${issuer} cannot be used: ${messageOf(error)}. Check \`oidc.issuer\`.`),
  );
}

async function checkMcpServer(found: Diagnoses, server: McpOptions): Promise<void> {
  const secret = server.credential && (await secretOf(server.credential, {} as RunInfo));
  const connection = new Connection(server, secret?.value);
  try {
    const tools = await connection.list().catch((error) => Promise.reject(withCause(new Unlisted(server, error))));
    const missing = missingNames(server, tools);
    found.add(missing ? 'warning' : 'ok', `mcp ${server.name}`, missing ?? `It lists ${count(tools.length, 'tool')}`);
  } finally {
    await connection.close();
  }
}
