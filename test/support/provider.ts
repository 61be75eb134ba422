import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

/** A stand-in for a model provider's HTTP API. `respond` gives a body, or `[status, body, headers]`. */
export async function startProvider(respond) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const body = await json(request);
    const number = requests.push(body);
    const answer = await respond(body, number);
    const [status, reply, headers] = Array.isArray(answer) ? answer : [200, answer];
    response.writeHead(status, { 'content-type': 'application/json', 'x-request-id': `req_${number}`, ...headers });
    response.end(JSON.stringify(reply));
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return { baseURL: `http://127.0.0.1:${server.address().port}/v1`, apiKey: 'stand-in', requests };
}

export function chatCompletion(content, toolCalls = [], finishReason = toolCalls.length > 0 ? 'tool_calls' : 'stop') {
  const calls = toolCalls.map(({ id, name, args }) => ({
    id,
    type: 'function',
    function: { name, arguments: JSON.stringify(args) },
  }));
  return {
    id: 'chatcmpl-1',
    model: 'stand-in',
    choices: [{ index: 0, message: { role: 'assistant', content, tool_calls: calls }, finish_reason: finishReason }],
    usage: { prompt_tokens: 10, completion_tokens: 5 },
  };
}
