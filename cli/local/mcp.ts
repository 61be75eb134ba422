import { once } from 'node:events';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { Server } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { LedgerunError, messageOf } from '../../core/errors.js';

/** The longest that a timer can be. The client on the other end has its own timeout. */
const NO_TIMEOUT = 2 ** 31 - 1;

/** Passes MCP on stdio to the gateway. It holds the run's token, and no secret. */
export async function bridge(version: string): Promise<void> {
  const { LEDGERUN_MCP_URL: url, LEDGERUN_TOKEN: token } = process.env;
  if (!url || !token) {
    const fix =
      'Launch the agent with `ledgerun exec`, and have it pass LEDGERUN_MCP_URL and LEDGERUN_TOKEN to its MCP servers.';
    throw new LedgerunError('invalid', `\`ledgerun mcp\` is not part of a run. ${fix}`);
  }
  const info = { name: 'ledgerun', version };
  const client = new Client(info, { versionNegotiation: { mode: 'auto' } });
  await client
    .connect(
      new StreamableHTTPClientTransport(new URL(url), {
        requestInit: { headers: { authorization: `Bearer ${token}` } },
      }),
    )
    .catch((error: unknown) => {
      throw new LedgerunError('unavailable', `The gateway at ${url} does not answer: ${messageOf(error)}`);
    });

  serveStdio(() => {
    const server = new Server(info, { capabilities: { tools: {} }, instructions: client.getInstructions() });
    server.setRequestHandler('tools/list', async () => ({
      tools: (await client.listTools(undefined, { cacheMode: 'bypass' })).tools,
    }));
    server.setRequestHandler('tools/call', async ({ params: { name, arguments: args } }, { mcpReq }) => {
      const progressToken = mcpReq._meta?.progressToken;
      const { content, structuredContent, isError } = await client.callTool(
        { name, arguments: args },
        {
          signal: mcpReq.signal,
          timeout: NO_TIMEOUT,
          onprogress(progress) {
            if (progressToken !== undefined)
              mcpReq
                .notify({ method: 'notifications/progress', params: { ...progress, progressToken } })
                .catch(() => {});
          },
        },
      );
      return { content, structuredContent, isError };
    });
    return server;
  });
  await once(process.stdin, 'end');
}
