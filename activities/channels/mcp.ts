import { type CallToolResult, type Tool as McpTool, ProtocolError } from '@modelcontextprotocol/client';
import { LRUCache } from 'lru-cache';
import type { Placement } from '../../core/decisions/classify.js';
import type { McpOptions } from '../../core/definitions/mcp-tools.js';
import type { AnyTool, RunInfo } from '../../core/definitions/tool.js';
import { messageOf } from '../../core/errors.js';
import { placeAnswer } from '../../core/http/status.js';
import type { Log } from '../../core/log.js';
import type { RunState } from '../../core/state/run.js';
import { isLocked } from '../../trail/acts/locks.js';
import { sha256 } from '../../trail/keys/crypto.js';
import type { Trail } from '../../trail/trail.js';
import type { CallContext, CallResult } from '../gate/action.js';
import { NoSecret, secretOf } from '../gate/secrets.js';
import { returned } from './function.js';
import { senderOf } from './http.js';
import { Connection, type Trace } from './mcp/connection.js';
import { missingNames } from './mcp/names.js';
import { adopt, digestOf } from './mcp/tools.js';
import { Unlisted } from './mcp/unlisted.js';

const MAX_CONNECTIONS = 64;
const IDLE_MS = 10 * 60_000;
/** JSON-RPC's codes for a request that was not understood, and so not acted on. */
const NOT_UNDERSTOOD = [-32700, -32600, -32601, -32602, -32020, -32021, -32022];

/** One MCP server, with a connection for each tenant and secret. */
export class McpChannel {
  private readonly connections = new LRUCache<string, Connection>({
    max: MAX_CONNECTIONS,
    ttl: IDLE_MS,
    ttlAutopurge: true,
    updateAgeOnGet: true,
    dispose: (connection) => void connection.close(),
  });
  /** By tenant. It stands in while the server is down or locked, so that attempts are made and journaled. */
  private readonly lastKnown = new Map<string, McpTool[]>();

  constructor(
    private readonly trail: Trail,
    private readonly options: McpOptions,
    private readonly log: Log,
  ) {}

  /** The first list that a run sees is journaled. Whatever differs from it later is gated as irreversible. */
  async tools(run: RunInfo, state: RunState | undefined, fresh: boolean): Promise<AnyTool[]> {
    const { name: server, only } = this.options;
    const answered = await this.list(run, fresh || !state?.listed.has(server), state);
    const listed = (answered ?? []).filter(({ name }) => only?.includes(name) ?? true);
    let first = state?.listed.get(server);
    if (state && !first && answered) {
      first = await this.trail.journal.write(state.id, (writer) => {
        if (!writer.state.listed.has(server))
          writer.append('tools.listed', { server, tools: listed.map(digestOf) }, {});
        return writer.state.listed.get(server);
      });
    }
    return listed.map((tool) => adopt(this.options, tool, (digest) => first?.has(digest) === false));
  }

  async call(tool: AnyTool, digest: string, args: unknown, run: RunInfo, context: CallContext): Promise<CallResult> {
    const trace: Trace = { sent: false };
    let connection: Connection | undefined;
    try {
      connection = await this.connect(run);
      const listed = (connection.tools ?? (await connection.list())).find((one) => digestOf(one) === digest);
      if (!listed)
        return { ending: 'not-executed', category: 'conflict', message: 'The tool has changed on its server.' };
      const result = await connection.call(listed, args, senderOf(tool, run, context), context, trace);
      if (!result.isError) return await returned(tool, valueIn(result));
      const value = valueIn({ content: result.content });
      return {
        ending: 'rejected',
        category: 'tool_error',
        message: typeof value === 'string' ? value : JSON.stringify(value),
      };
    } catch (error) {
      if (trace.status === 404 || !trace.sent) void connection?.close();
      return {
        ...place(error, trace, context.signal),
        message: `The MCP server ${this.options.name}: ${connection?.explain(error, run.runId) ?? messageOf(error)}`,
      };
    }
  }

  async close(): Promise<void> {
    await Promise.all([...this.connections.values()].map((connection) => connection.close()));
    this.connections.clear();
  }

  private async list(run: RunInfo, fresh: boolean, state: RunState | undefined): Promise<McpTool[] | undefined> {
    const { credential } = this.options;
    const known = this.lastKnown.get(run.tenant);
    if (credential?.agents?.includes(run.agent) === false) return undefined;
    if (state?.end || (credential && (await isLocked(this.trail.queries, credential.name)))) return known;
    try {
      const connection = await this.connect(run);
      // A session that the server has forgotten fails once.
      const again = async (error: unknown): Promise<McpTool[]> =>
        connection.tools ? (await this.connect(run)).list() : Promise.reject(error);
      const tools = (!fresh && connection.tools) || (await connection.list().catch(again));
      const missing = !known && missingNames(this.options, tools);
      if (missing) this.log.warn({}, missing);
      this.lastKnown.set(run.tenant, tools);
      return tools;
    } catch (error) {
      if (known) return known;
      throw new Unlisted(this.options, error);
    }
  }

  private async connect(run: RunInfo): Promise<Connection> {
    const { credential } = this.options;
    const secret = credential && (await secretOf(credential, run)).value;
    const key = `${run.tenant} ${sha256(secret ?? '')}`;
    const known = this.connections.get(key);
    if (known && !known.isClosed) return known;
    const connection = new Connection(this.options, secret);
    this.connections.set(key, connection);
    return connection;
  }
}

/** Plain text or data where the result is no more than that. */
function valueIn({ content = [], structuredContent }: CallToolResult): unknown {
  const texts = content.flatMap((part) => (part.type === 'text' ? [part.text] : []));
  if (texts.length < content.length) return { content, structuredContent };
  return structuredContent ?? texts.join('\n');
}

function place(
  error: unknown,
  { sent, status = 200, headers = {}, isTooLarge }: Trace,
  signal: AbortSignal,
): Placement {
  if (!sent) return { ending: 'not-executed', category: error instanceof NoSecret ? 'no_secret' : 'connection' };
  if (isTooLarge) return { ending: 'perhaps-executed', category: 'unexpected', final: true };
  if (ProtocolError.isInstance(error) && NOT_UNDERSTOOD.includes(error.code))
    return { ending: 'rejected', category: 'invalid_request' };
  // The server has forgotten the session, and so has looked at no call in it.
  if (status === 404) return { ending: 'not-executed', category: 'connection', status };
  const category = signal.aborted ? 'aborted' : ProtocolError.isInstance(error) ? 'server_error' : 'connection';
  return placeAnswer({ status, headers, text: '' }, Date.now()) ?? { ending: 'perhaps-executed', category };
}
