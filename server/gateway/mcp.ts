import {
  type CallToolResult,
  createMcpHandler,
  isCallToolResult,
  type McpHttpHandler,
  ProtocolError,
  Server,
  type Tool,
} from '@modelcontextprotocol/server';
import { notesOn, problemOf } from '../../activities/channels/model/transcript.js';
import type { Scene } from '../../activities/channels/scene.js';
import { briefingOn } from '../../activities/evidence/briefing.js';
import { scrubText } from '../../activities/gate/scrub.js';
import { jsonSchemaOf } from '../../core/definitions/schema.js';
import type { AnyTool, CallProgress } from '../../core/definitions/tool.js';
import { effectOf } from '../../core/definitions/tool-rules.js';
import { framesOf, isLedgerunError } from '../../core/errors.js';
import { isTooDeep, sortedKeys } from '../../core/json.js';
import { limits } from '../../core/limits.js';
import type { Log } from '../../core/log.js';
import { sha256 } from '../../trail/keys/crypto.js';
import { RUNTIME_VERSION } from '../../trail/versions.js';
import { forCaller } from '../errors.js';
import { type Asks, ended, inDoubtMessage, type Outcome } from './asks.js';

const INVALID_PARAMS = -32602;
const INTERNAL = -32603;
/** Progress while a call waits keeps many clients from timing out. */
const WAITING_MS = 5000;

/** Serves a process its agent's tools, in every protocol version, with no session. */
export class McpEndpoint {
  private readonly handler: McpHttpHandler;

  constructor(
    private readonly asks: Asks,
    private readonly log: Log,
  ) {
    this.handler = createMcpHandler(({ authInfo }) => this.serverFor(authInfo?.extra?.scene as Scene), {
      maxRequestBodySize: limits.gatewayBytes,
    });
  }

  async fetch(runId: string, request: Request): Promise<Response> {
    const scene = await this.asks.enter(runId);
    return this.handler.fetch(request, { authInfo: { token: '', clientId: runId, scopes: [], extra: { scene } } });
  }

  private async serverFor(scene: Scene): Promise<Server> {
    const { agent, info, state, toolbox } = scene;
    const instructions =
      'Each call is recorded, and some wait for a person. If one times out, ask again with the same arguments: that joins it.';
    const server = new Server(
      { name: 'ledgerun', version: RUNTIME_VERSION },
      { capabilities: { tools: {} }, instructions: [instructions, await briefingOn(scene)].join('\n\n').trim() },
    );
    server.setRequestHandler('tools/list', () =>
      this.guarded(async () => {
        if (state.end) throw ended(state);
        return { tools: (await toolbox.offered(agent, info, state)).map(describe) };
      }),
    );
    // Older clients cancel with a request of its own, and leave the call's connection open.
    server.setNotificationHandler('notifications/cancelled', ({ params }) =>
      this.asks.attendance.cancel(state.id, requestIdOf(params.requestId)),
    );
    server.setRequestHandler('tools/call', ({ params }, { mcpReq }) =>
      this.guarded(async () => {
        if (isTooDeep(params.arguments))
          throw new ProtocolError(INVALID_PARAMS, `The arguments nest deeper than ${limits.jsonDepth} levels.`);
        const progressToken = mcpReq._meta?.progressToken;
        const notify = (progress: CallProgress): void => {
          if (progressToken !== undefined)
            mcpReq.notify({ method: 'notifications/progress', params: { ...progress, progressToken } }).catch(() => {});
        };
        // A model that asks again need not keep the order of its fields.
        const text = JSON.stringify(params.arguments ?? {}, sortedKeys);
        const asking = { name: params.name, text, requestId: requestIdOf(mcpReq.id), left: mcpReq.signal };
        return resultOf(await this.asks.ask(scene, { ...asking, listener: reporter(notify) }));
      }),
    );
    return server;
  }

  /** The SDK would pass any error's message on, and only ours are known to hold no secret. */
  private guarded<T>(work: () => Promise<T>): Promise<T> {
    return work().catch((error: unknown) => {
      if (ProtocolError.isInstance(error)) throw error;
      if (!isLedgerunError(error)) this.log.error({ stack: framesOf(error) }, 'An MCP request failed');
      throw new ProtocolError(INTERNAL, forCaller(error).message);
    });
  }
}

/** The process chooses it, so it could be of any size, and hold content. */
function requestIdOf(id: unknown): string {
  return sha256(String(id));
}

/** Progress must rise, also where the tool's own follows ours from the wait. */
function reporter(notify: (progress: CallProgress) => void): {
  onWait(message: string): void;
  onProgress(progress: CallProgress): void;
} {
  let [last, nextAt] = [Number.NEGATIVE_INFINITY, 0];
  const onProgress = ({ progress, total, message }: CallProgress): void => {
    if (!(progress > last)) return;
    last = progress;
    notify({ progress, total, message: message && scrubText(message) });
  };
  const onWait = (message: string): void => {
    if (Date.now() < nextAt) return;
    nextAt = Date.now() + WAITING_MS;
    onProgress({ progress: Math.max(0, last + 1e-6), message });
  };
  return { onWait, onProgress };
}

function describe(tool: AnyTool): Tool {
  const effect = effectOf(tool);
  const annotations = { readOnlyHint: effect === 'read', destructiveHint: effect === 'irreversible' };
  return {
    name: tool.name,
    description: scrubText(tool.description),
    inputSchema: jsonSchemaOf(tool.input) as Tool['inputSchema'],
    annotations,
  };
}

async function resultOf({ scene, operation }: Outcome): Promise<CallToolResult> {
  const { state, content } = scene;
  const said = (text: string, isError?: true): CallToolResult => ({ content: [{ type: 'text', text }], isError });
  if (operation?.status === 'unknown') return said(inDoubtMessage(operation), true);
  const problem = operation && (await problemOf(scene, operation));
  const notes = operation ? await notesOn(scene, operation) : [];
  if (operation?.denial === 'unknown_tool') throw new ProtocolError(INVALID_PARAMS, problem as string);
  if (operation?.status !== 'succeeded')
    return said(
      [...notes, problem ?? (state.end ? ended(state).message : 'The call was not made. Ask again.')].join('\n'),
      true,
    );

  const value = await content.readOptional(state.id, operation.result);
  const isObject = typeof value === 'object' && value !== null && !Array.isArray(value);
  const plain = said(
    typeof value === 'string' ? value : (JSON.stringify(value) ?? 'The call succeeded. Its result is not known.'),
  );
  const isMcp =
    isObject &&
    'content' in value &&
    Object.keys(value).every((key) => key === 'content' || key === 'structuredContent') &&
    isCallToolResult(value);
  const result = isMcp ? (value as CallToolResult) : { ...plain, structuredContent: isObject ? value : undefined };
  if (problem) notes.push(problem);
  return notes.length > 0 ? { content: [...said(notes.join('\n')).content, ...result.content] } : result;
}
