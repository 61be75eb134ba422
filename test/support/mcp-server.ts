import { startApi } from './api.js';

/** A stand-in MCP server on HTTP that lists one tool a page. `onCall` answers as `startApi`'s `respond` does. */
export async function startMcpServer(
  tools,
  onCall = (_message, _response) => ({ content: [{ type: 'text', text: 'Done.' }] }),
) {
  const server = { tools, calls: [], cancelled: [] };
  const api = await startApi(async ({ method, body, headers }, response) => {
    if (server.isDown) return 'drop';
    if (method !== 'POST') return [405, {}];
    const message = JSON.parse(body);
    const { id, params } = message;
    const reply = (result) => (typeof result === 'object' ? { jsonrpc: '2.0', id, result } : result);
    if (message.method === 'notifications/cancelled') server.cancelled.push(params.requestId);
    if (id === undefined) return [202, {}];
    if (message.method === 'initialize')
      return reply({
        protocolVersion: '2025-11-25',
        capabilities: { tools: {} },
        serverInfo: { name: 'stand-in', version: '1' },
      });
    if (message.method === 'tools/list') {
      // The empty text is a cursor too.
      const index = params?.cursor === undefined ? 0 : params.cursor.length + 1;
      const tool = { inputSchema: { type: 'object' }, ...server.tools[index] };
      return reply({ tools: [tool], nextCursor: index + 1 < server.tools.length ? 'x'.repeat(index) : undefined });
    }
    if (message.method !== 'tools/call')
      return { jsonrpc: '2.0', id, error: { code: -32601, message: 'No such method.' } };
    server.calls.push({ ...params, id, headers });
    return reply(await onCall(message, response));
  });
  return Object.assign(server, api, { url: `${api.origin}/mcp` });
}
