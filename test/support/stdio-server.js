// An MCP server on stdio whose tool `write` asks the URL that it is given, and whose tool `crash` ends it.
import { createInterface } from 'node:readline';

const answers = {
  initialize: () => ({
    protocolVersion: '2025-11-25',
    capabilities: { tools: {} },
    serverInfo: { name: 'stand-in', version: '1' },
  }),
  'tools/list': () => ({ tools: ['write', 'crash'].map((name) => ({ name, inputSchema: { type: 'object' } })) }),
  async 'tools/call'({ name }) {
    if (name === 'crash') throw new Error('Out of paper.');
    return { content: [{ type: 'text', text: await (await fetch(process.argv[2])).text() }] };
  },
};

createInterface(process.stdin).on('line', async (line) => {
  const { id, method, params } = JSON.parse(line);
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, result: await answers[method](params) }));
});
