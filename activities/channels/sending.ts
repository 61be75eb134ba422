import type { Sent } from '../../core/decisions/requests.js';
import { placeOf } from '../../core/definitions/credential.js';
import { isMcpServer, type McpServer } from '../../core/definitions/mcp-tools.js';
import type { AnyTool, ToolContext } from '../../core/definitions/tool.js';
import { effectOf } from '../../core/definitions/tool-rules.js';
import { idsOf } from '../../core/ids.js';
import type { Target } from '../../core/schemas/fields.js';
import type { Action, CallContext, Send } from '../gate/action.js';
import { callFunction } from './function.js';
import { Requests } from './http/fetch.js';
import { httpCall, valueIn } from './http.js';
import { bytesOf, type ParsedRequest } from './proxy/request.js';
import { proxyCall } from './proxy.js';
import type { Listener, Scene } from './scene.js';
import { sshCall } from './ssh.js';

/** How a tool's call and hooks leave, by its channel. Throws if the arguments do not suit that. */
export function sendingOf(scene: Scene, tool: AnyTool, args: unknown, action: Action): Partial<Action> {
  const { info } = scene;
  const { channel, ids, preview, reconcile } = tool;
  const hookFetch = (operationId: string, signal: AbortSignal): typeof fetch =>
    new Requests(scene, tool, { operationId, signal }).fetch;
  const request = channel?.kind === 'proxy' ? (args as ParsedRequest) : undefined;
  const resultIn = (json: string): unknown =>
    request ? valueIn({ body: bytesOf(JSON.parse(json)) ?? Buffer.alloc(0) }) : JSON.parse(json);
  const call = callOf(scene, tool, args, action);
  return {
    target: targetOf(tool, request),
    ids: request ? idsOf(ids, request.params, request.body, request.query) : idsOf(ids, args),
    idsIn: ids && ((json) => idsOf(ids, resultIn(json))),
    reconcile:
      reconcile &&
      (async (context) =>
        reconcile.call(tool, args, { ...info, ...context, fetch: hookFetch(context.operationId, context.signal) })),
    preview:
      preview &&
      (async (operationId, signal) =>
        preview.call(tool, args, { ...info, signal, fetch: hookFetch(operationId, signal) })),
    ...call,
    send: scene.listener ? heard(scene.listener, tool, call.send as Send) : call.send,
  };
}

/** A read ends when its process stops waiting. A write goes on, since stopping it would put it in doubt. */
function heard({ left, onProgress }: Listener, tool: AnyTool, send: Send): Send {
  return (context) =>
    send({
      ...context,
      signal: effectOf(tool) === 'read' ? AbortSignal.any([context.signal, left]) : context.signal,
      progress(progress) {
        context.progress(progress);
        onProgress?.(progress);
      },
    });
}

function callOf(scene: Scene, tool: AnyTool, args: unknown, action: Action): Partial<Action> {
  const { info, agent, toolbox } = scene;
  const { channel } = tool;
  switch (channel?.kind) {
    case 'http':
      return { send: httpCall(tool, channel, args as Record<string, unknown>, info) };
    case 'ssh':
      return { send: sshCall(tool, channel, args, info) };
    case 'proxy':
      return proxyCall(scene, tool, args as ParsedRequest, action);
    case 'mcp': {
      const { mcp } = (agent.tools ?? []).find((one) => isMcpServer(one) && one.name === channel.server) as McpServer;
      return { send: async (context) => (await toolbox.server(mcp)).call(tool, channel.digest, args, info, context) };
    }
    default:
      return { send: (context) => callFunction(tool, args, ...contextOf(scene, tool, context)) };
  }
}

function contextOf(scene: Scene, tool: AnyTool, call: CallContext): [ToolContext, Sent[]] {
  const { fetch, sent } = new Requests(scene, tool, { operationId: call.operationId, call, signal: call.signal });
  return [{ fetch, ...scene.info, ...call }, sent];
}

function targetOf({ channel, credential }: AnyTool, request: ParsedRequest | undefined): Target | undefined {
  const home = { credential: credential?.name, host: credential && placeOf(credential)?.replace(/^\w+:\/\//, '') };
  if (!channel) return credential && { channel: 'function', ...home };
  if (channel.kind === 'ssh') return { channel: 'ssh', ...home };
  if (channel.kind === 'mcp') return { channel: 'mcp', ...home, route: channel.server };
  return { channel: 'http', ...home, method: request?.method ?? channel.method, route: channel.path };
}
