import { AsyncLocalStorage } from 'node:async_hooks';
import { Readable } from 'node:stream';
import {
  type CallToolResult,
  Client,
  type FetchLike,
  StreamableHTTPClientTransport,
  type Tool,
  type Transport,
} from '@modelcontextprotocol/client';
import { requestIdOf } from '../../../core/decisions/classify.js';
import type { McpOptions } from '../../../core/definitions/mcp-tools.js';
import type { RunInfo } from '../../../core/definitions/tool.js';
import { messageOf } from '../../../core/errors.js';
import type { HeaderMap } from '../../../core/http/status.js';
import { limits } from '../../../core/limits.js';
import { formatMb } from '../../../core/text/format.js';
import { RUNTIME_VERSION } from '../../../trail/versions.js';
import type { CallContext } from '../../gate/action.js';
import { scrubText } from '../../gate/scrub.js';
import { type Sender, signed } from '../http/exchange.js';
import { transmit, Unanswered } from '../http/wire.js';
import { ServerProcess } from './server-process.js';

/** What the wire showed of one call. */
export interface Trace {
  sent: boolean;
  status?: number;
  headers?: HeaderMap;
  isTooLarge?: boolean;
}

interface Calling extends CallContext {
  sender: Sender;
  trace: Trace;
  /** Ends the call at once. The SDK would wait out its timeout for an answer whose stream has broken. */
  broke(error: Error): void;
}

const calling = new AsyncLocalStorage<Calling>();

/** One session with an MCP server, under one secret. */
export class Connection {
  /** The last list, until the server says that it has changed. */
  tools: Tool[] | undefined;
  isClosed = false;
  private client: Client | undefined;
  private readonly ready: Promise<Client>;
  private listing: Promise<Tool[]> | undefined;
  private readonly calls = new Set<Promise<unknown>>();
  private process: ServerProcess | undefined;
  /** The one run that has made calls, or null if several have. */
  private served: string | null | undefined;

  constructor(
    private readonly options: McpOptions,
    private readonly secret: string | undefined,
  ) {
    // On stdio, probing for the newest protocol starts the server twice. So only one that refuses the old is probed.
    this.ready = options.url
      ? this.connect('auto')
      : this.connect('legacy').catch((error) =>
          error.name === 'ProtocolError' ? this.connect('auto') : Promise.reject(error),
        );
    this.ready.catch(() => this.close());
  }

  /** The SDK follows the pages. */
  list(): Promise<Tool[]> {
    this.listing ??= this.ready
      .then(async (client) => {
        const { tools } = await client.listTools(undefined, { cacheMode: 'bypass', timeout: limits.hookMs });
        if (tools.length > limits.mcpTools) throw new Error(`It has more than ${limits.mcpTools} tools.`);
        this.tools = tools;
        return tools;
      })
      .catch((error: unknown) => {
        void this.close();
        throw new Error(this.explain(error));
      })
      .finally(() => {
        this.listing = undefined;
      });
    return this.listing;
  }

  /** Sends once. The gate's timeout is the only one. */
  async call(tool: Tool, args: unknown, sender: Sender, context: CallContext, trace: Trace): Promise<CallToolResult> {
    const client = await this.ready;
    const { signal, progress: onprogress } = context;
    signal.throwIfAborted();
    if (!client.transport) throw new Error('The connection has closed.');
    const { runId } = sender.run;
    this.served = this.served === undefined || this.served === runId ? runId : null;
    trace.sent = !this.options.url;
    const params = {
      name: tool.name,
      arguments: args as Record<string, unknown>,
      _meta: { 'ledgerun/idempotencyKey': context.idempotencyKey },
    };
    const broken = new AbortController();
    // With a definition at hand the SDK never sends again. Without an output schema it calls no finished write an error.
    const toolDefinition = { ...tool, outputSchema: undefined };
    const options = {
      signal: AbortSignal.any([signal, broken.signal]),
      onprogress,
      timeout: limits.callTimeoutMs,
      toolDefinition,
    };
    const result = calling.run({ ...context, sender, trace, broke: (error) => broken.abort(error) }, () =>
      client.callTool(params, options),
    );
    this.calls.add(result);
    return result.finally(() => this.calls.delete(result));
  }

  /** A server that has ended may have said why. Its words are kept from a run if they may quote another's calls. */
  explain(error: unknown, runId?: string): string {
    const mayQuote = this.isClosed && (this.served === undefined || this.served === runId);
    return scrubText(`${messageOf(error)} ${(mayQuote && this.process?.lastWords) || ''}`.trim());
  }

  /** Lets the calls that are out finish first. */
  async close(): Promise<void> {
    this.isClosed = true;
    await Promise.allSettled([this.ready, ...this.calls]);
    await this.client?.close().catch(() => {});
  }

  private async connect(mode: 'auto' | 'legacy'): Promise<Client> {
    const client = new Client(
      { name: 'ledgerun', version: RUNTIME_VERSION },
      { versionNegotiation: { mode }, inputRequired: { autoFulfill: false }, listMaxPages: limits.mcpTools },
    );
    this.client = client;
    client.setNotificationHandler('notifications/tools/list_changed', () => {
      this.tools = undefined;
    });
    await client.connect(this.transport(), { timeout: limits.hookMs });
    client.onclose = () => {
      this.isClosed = true;
    };
    return client;
  }

  private transport(): Transport {
    const { url, command, cwd, env, secretEnv } = this.options;
    if (url) {
      const reconnectionOptions = {
        maxRetries: 0,
        initialReconnectionDelay: 0,
        maxReconnectionDelay: 0,
        reconnectionDelayGrowFactor: 1,
      };
      return new StreamableHTTPClientTransport(new URL(url), { fetch: this.fetch, reconnectionOptions });
    }
    const secret = secretEnv && this.secret ? { [secretEnv]: this.secret } : {};
    this.process = new ServerProcess({ command, cwd, env: { ...env, ...secret } });
    return this.process;
  }

  private readonly fetch: FetchLike = async (input, init = {}) => {
    const { credential, url: home = '' } = this.options;
    const [url, method, text] = [new URL(input), init.method ?? 'GET', init.body as string | undefined];
    if (url.origin !== new URL(home).origin)
      throw new Error('The server points to another origin, which is not followed.');
    const call = text && JSON.parse(text).method === 'tools/call' ? calling.getStore() : undefined;
    if (call?.trace.sent) throw new Error('The server asks for the call again, and it is sent only once.');
    // The session serves many runs, so its own requests name none.
    const nobody = { credential: credential && { ...credential, attribution: false }, run: {} as RunInfo } as Sender;
    const headers = signed(Object.fromEntries(new Headers(init.headers)), call?.sender ?? nobody, this.secret);
    const signal = init.signal ?? new AbortController().signal;
    const request = {
      url,
      method,
      headers,
      signal,
      body: text ? Buffer.from(text) : undefined,
      ownConnection: call?.sender.idempotencyKey !== undefined,
    };
    if (call) call.trace.sent = true;
    const { body, ...head } = await transmit(request).catch((error: unknown) => {
      if (call && error instanceof Unanswered) call.trace.sent = error.sent;
      throw (error as Error).cause ?? error;
    });
    if (call) {
      Object.assign(call.trace, head);
      call.setVendorRequestId(requestIdOf(head.headers));
    }
    const stream = call && head.status === 200 ? watched(body, call) : body;
    if ([204, 205, 304].includes(head.status)) return new Response(null, head);
    const answer = Readable.toWeb(stream) as ReadableStream<Uint8Array>;
    return new Response(answer.pipeThrough(bounded(call)), head);
  };
}

/** The SDK holds an answer whole, and bounds only those that come on stdio. */
function bounded(call: Calling | undefined): TransformStream<Uint8Array, Uint8Array> {
  let bytes = 0;
  return new TransformStream({
    transform(piece, controller) {
      bytes += piece.length;
      if (bytes <= limits.resultBytes) return controller.enqueue(piece);
      const error = new Error(`Its answer is larger than ${formatMb(limits.resultBytes)}. Ask for less at once.`);
      if (call) call.trace.isTooLarge = true;
      call?.broke(error);
      throw error;
    },
  });
}

/** An answer that ends without its result has broken, however cleanly. */
function watched(body: Readable, { broke }: Calling): Readable {
  const PARSE_MS = 1000;
  return body.once('close', () => setTimeout(() => broke(new Error('The answer broke off.')), PARSE_MS).unref());
}
