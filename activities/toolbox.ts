import { type Agent, ownTools } from '../core/definitions/agent.js';
import { isMcpServer, type McpOptions } from '../core/definitions/mcp-tools.js';
import type { AnyTool, RunInfo } from '../core/definitions/tool.js';
import { effectOf } from '../core/definitions/tool-rules.js';
import type { Log } from '../core/log.js';
import type { RunState } from '../core/state/run.js';
import type { ToolFinder } from '../trail/catalog.js';
import type { Trail } from '../trail/trail.js';
import type { McpChannel } from './channels/mcp.js';
import { routeTools } from './channels/proxy/routes.js';
import { ownWordsTools } from './evidence/own-words.js';
import { offlineTools } from './playback/calls.js';
import { playbackOf } from './playback/playback.js';

/** An agent's tools as they are just now: its own, its routes', and those of its MCP servers. */
export class Toolbox implements ToolFinder {
  private readonly servers = new Map<McpOptions, Promise<McpChannel>>();

  constructor(
    private readonly trail: Trail,
    private readonly log: Log,
  ) {}

  /** What a model is offered. Of two with one name the first counts, so no server can replace a tool of the operator's. */
  async offered(agent: Agent, run: RunInfo, state: RunState | undefined, fresh = true): Promise<AnyTool[]> {
    const servers = (agent.tools ?? []).filter(isMcpServer);
    const tools = [...ownTools(agent), ...ownWordsTools(state)];
    if (servers.length === 0) return tools;
    const playback = state?.start.data.playback;
    const theirs =
      state && playback && !playback.live
        ? offlineTools(agent, (await playbackOf(this.trail.content, state)).serverTools[agent.name] ?? [])
        : await Promise.all(servers.map(async ({ mcp }) => (await this.server(mcp)).tools(run, state, fresh)));
    const taken = new Set([...tools, ...(agent.agents ?? [])].map(({ name }) => name));
    return [...tools, ...theirs.flat().filter(({ name }) => !taken.has(name) && taken.add(name))];
  }

  async find(agent: Agent, name: string, run: RunInfo, state?: RunState): Promise<AnyTool | undefined> {
    const named = (tools: AnyTool[]): AnyTool | undefined => tools.find((tool) => tool.name === name);
    const own = named(ownTools(agent)) ?? named(ownWordsTools(state));
    if (own) return own;
    const seen = named(await this.offered(agent, run, state, false));
    // A server need not say when a tool changes, so it is asked before each write.
    return seen && effectOf(seen) === 'read' ? seen : named(await this.offered(agent, run, state));
  }

  async grantable(agent: Agent, name: string, run: RunInfo): Promise<AnyTool | undefined> {
    const route = agent.credentials?.flatMap(routeTools).find((tool) => tool.name === name);
    return route ?? this.find(agent, name, run);
  }

  /** The SDK is loaded only by a process that needs it. */
  server(options: McpOptions): Promise<McpChannel> {
    const server =
      this.servers.get(options) ??
      import('./channels/mcp.js').then(({ McpChannel }) => new McpChannel(this.trail, options, this.log));
    this.servers.set(options, server);
    return server;
  }

  async close(): Promise<void> {
    await Promise.all([...this.servers.values()].map(async (server) => (await server).close()));
  }
}
