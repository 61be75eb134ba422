import { placeOf } from '../../core/definitions/credential.js';
import { isMcpServer, type McpServer } from '../../core/definitions/mcp-tools.js';
import type { AnyTool, Look } from '../../core/definitions/tool.js';
import { effectOf } from '../../core/definitions/tool-rules.js';
import { messageOf } from '../../core/errors.js';
import { idsOf } from '../../core/ids.js';
import type { Target } from '../../core/schemas/fields.js';
import type { Operation } from '../../core/state/run.js';
import type { TenantDigest } from '../../trail/keys/tenant-keys.js';
import { unwatched, watched } from '../evidence/network.js';
import { say } from '../evidence/own-words.js';
import { type Witnessed, witness } from '../evidence/witness.js';
import type { Action, CallContext, Send } from '../gate/action.js';
import { callFunction } from './function.js';
import { Requests } from './http/fetch.js';
import { httpCall, valueIn } from './http.js';
import { bytesOf, type ParsedRequest } from './proxy/request.js';
import { proxyCall } from './proxy.js';
import type { Listener, Scene } from './scene.js';
import { sshCall } from './ssh.js';

/** How a tool's call and hooks leave, by its channel. Throws if the arguments do not suit that. */
export function sendingOf(
  scene: Scene,
  tool: AnyTool,
  args: unknown,
  action: Action,
  known: Operation | undefined,
  digest: TenantDigest,
): Partial<Action> {
  const { channel, ids, reconcile } = tool;
  const { marked = [] } = action;
  const look = (context: Pick<CallContext, 'operationId' | 'signal'>): Look => lookOf(scene, tool, context);
  const request = channel?.kind === 'proxy' ? (args as ParsedRequest) : undefined;
  const proxied = request && proxyCall(scene, tool, request, action);
  const resultIn = (json: string): unknown =>
    request ? valueIn({ body: bytesOf(JSON.parse(json)) ?? Buffer.alloc(0) }) : JSON.parse(json);
  const { send, preview, mutates } = witness(
    { scene, tool, args, known, digest, look },
    proxied?.send ?? callOf(scene, tool, args, known),
  );
  return Object.assign({}, proxied, {
    target: targetOf(tool, request),
    ids: request ? idsOf(ids, [], request.params, request.body, request.query) : idsOf(ids, marked, args),
    idsIn: ids && ((json: string) => idsOf(ids, [...marked, ...(action.markedIn?.(json) ?? [])], resultIn(json))),
    reconcile:
      reconcile && (async (context: CallContext) => reconcile.call(tool, args, { ...context, ...look(context) })),
    preview,
    mutates,
    send: scene.listener ? heard(scene.listener, tool, send as Send) : send,
  });
}

/** For a hook, which changes nothing. */
export function lookOf(
  scene: Scene,
  tool: AnyTool,
  { operationId, signal }: Pick<CallContext, 'operationId' | 'signal'>,
): Look {
  const { fetch } = new Requests(scene, tool, { operationId, signal });
  return { operationId, signal, fetch: unwatched(fetch), privatePaths: scene.privatePaths, ...scene.info };
}

function callOf(scene: Scene, tool: AnyTool, args: unknown, known: Operation | undefined): Witnessed {
  const { info, agent, toolbox } = scene;
  const { channel } = tool;
  switch (channel?.kind) {
    case 'http':
      return httpCall(tool, channel, args as Record<string, unknown>, info);
    case 'ssh':
      return sshCall(tool, channel, args, info);
    case 'mcp': {
      const { mcp } = (agent.tools ?? []).find((one) => isMcpServer(one) && one.name === channel.server) as McpServer;
      return async (context) => (await toolbox.server(mcp)).call(tool, channel.digest, args, info, context);
    }
    case 'own words':
      return (_, notebook) =>
        say(scene, tool.name, args, notebook).catch((error: unknown) => ({
          ending: 'perhaps-executed',
          message: messageOf(error),
        }));
    default:
      return async (call, { recording }) => {
        const earlier = known?.calls.flatMap(({ requests = [] }) => requests) ?? [];
        const { fetch, sent } = new Requests(scene, tool, {
          operationId: call.operationId,
          call: { earlier, ...call },
          signal: call.signal,
        });
        const own = { fetch: unwatched(fetch), progress: unwatched(call.progress), privatePaths: scene.privatePaths };
        const network = { used: false };
        const result = await watched(network, () =>
          callFunction(tool, args, Object.assign({}, info, call, recording, own), sent),
        );
        return network.used ? Object.assign(result, { unseen: ['outside_network' as const] }) : result;
      };
  }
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

function targetOf({ channel, credential }: AnyTool, request: ParsedRequest | undefined): Target | undefined {
  const home = { credential: credential?.name, host: credential && placeOf(credential)?.replace(/^\w+:\/\//, '') };
  if (!channel || channel.kind === 'own words') return credential && { channel: 'function', ...home };
  if (channel.kind === 'ssh') return { channel: 'ssh', ...home };
  if (channel.kind === 'mcp') return { channel: 'mcp', ...home, route: channel.server };
  return { channel: 'http', ...home, method: request?.method ?? channel.method, route: channel.path };
}
