import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { promisify } from 'node:util';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { defineAgent, defineTool, ToolError } from 'ledgerun';
import { z } from 'zod';
import { asProcess } from '../support/api.js';
import { bin, root } from '../support/processes.js';
import { latch, test } from '../support/runtime.js';

const read = (name, run, input = z.object({})) =>
  defineTool({ name, description: 'A tool.', input, effect: 'read', run });
const coder = (tools) => defineAgent({ name: 'coder', external: true, tools });

test.concurrent.for([
  ['HTTP', 'legacy'],
  ['HTTP', 'auto'],
  ['stdio', 'legacy'],
])(
  'the official client calls tools over %s (%s), and joins a call that timed out',
  async ([over, mode], { start, defer, expect }) => {
    const [paid, begun, aborted] = [[], latch(), latch()];
    const pay = defineTool({
      name: 'pay',
      description: 'Pay.',
      input: z.object({ to: z.string(), amount: z.number() }),
      run: (args) => ({ count: paid.push(args) }),
    });
    const slow = read('slow', (_, { signal, progress }) => {
      progress({ progress: 1, total: 2 });
      return once(signal, 'abort').then(aborted.open);
    });
    const runtime = await start(coder([pay, slow]));
    const { id, tokens } = await asProcess(runtime, defer);
    const url = `${runtime.url}/mcp`;
    const client = new Client({ name: 'test', version: '1' }, { versionNegotiation: { mode } });
    defer(() => client.close());
    await client.connect(
      over === 'stdio'
        ? new StdioClientTransport({
            command: process.execPath,
            args: [bin, 'mcp'],
            env: { ...tokens, LEDGERUN_MCP_URL: url },
          })
        : new StreamableHTTPClientTransport(new URL(url), {
            requestInit: { headers: { authorization: `Bearer ${tokens.LEDGERUN_TOKEN}` } },
          }),
    );
    expect((await client.listTools()).tools).toMatchObject([
      { name: 'pay', annotations: { destructiveHint: true } },
      { annotations: { readOnlyHint: true } },
    ]);
    expect(await client.callTool({ name: 'pay', arguments: {} })).toMatchObject({ isError: true });
    await expect(client.callTool({ name: 'nothing' })).rejects.toMatchObject({ code: -32602 });

    const [timeout, waits] = [new AbortController(), latch()];
    const first = client
      .callTool({ name: 'pay', arguments: { to: 'a', amount: 1 } }, { signal: timeout.signal, onprogress: waits.open })
      .catch(() => 'gave up');
    expect((await waits.opened).message).toMatch(/Waiting for a person to decide apr_/);
    timeout.abort();
    const joins = latch();
    const again = client.callTool({ name: 'pay', arguments: { amount: 1, to: 'a' } }, { onprogress: joins.open });
    await joins.opened;
    expect(await runtime.pending(id)).toHaveLength(1);
    await runtime.approve((await runtime.pending(id))[0]);
    expect([await first, await again, paid.length]).toMatchObject(['gave up', { structuredContent: { count: 1 } }, 1]);

    const cancel = new AbortController();
    client.callTool({ name: 'slow' }, { signal: cancel.signal, onprogress: begun.open }).catch(() => {});
    expect(await begun.opened).toMatchObject({ progress: 1, total: 2 });
    cancel.abort();
    await aborted.opened;
  },
);

test.concurrent("MCP's conformance suite passes for what we serve", async ({ start, defer, folder, expect }) => {
  const image = { type: 'image', data: 'iVBORw0KGgo=', mimeType: 'image/png' };
  const resource = {
    type: 'resource',
    resource: { uri: 'test://embedded-resource', mimeType: 'text/plain', text: 'Text.' },
  };
  const address = { type: 'object', properties: { street: { type: 'string' }, city: { type: 'string' } } };
  const schema = {
    $schema: 'https://json-schema.org/draft/2020-12/schema',
    type: 'object',
    $defs: { address },
    properties: { name: { type: 'string' }, address: { $ref: '#/$defs/address' } },
    additionalProperties: false,
  };
  const runtime = await start(
    coder([
      read('test_simple_text', () => 'Text.'),
      read('test_image_content', () => ({ content: [image] })),
      read('test_audio_content', () => ({ content: [{ type: 'audio', data: 'UklGRg==', mimeType: 'audio/wav' }] })),
      read('test_embedded_resource', () => ({ content: [resource] })),
      read('test_multiple_content_types', () => ({ content: [{ type: 'text', text: 'Text.' }, image, resource] })),
      read('test_error_handling', () => Promise.reject(new ToolError('It failed.'))),
      read('test_tool_with_progress', (_, { progress }) =>
        [0, 50, 100].map((done) => progress({ progress: done, total: 100 })),
      ),
      read('json_schema_2020_12_tool', () => '', {
        '~standard': { validate: (value) => ({ value }), jsonSchema: { input: () => schema } },
      }),
    ]),
  );
  const { tokens } = await asProcess(runtime, defer);
  // The suite cannot send a token, so this adds one and changes nothing else.
  const front = createServer((incoming, outgoing) => {
    const headers = { ...incoming.headers, authorization: `Bearer ${tokens.LEDGERUN_TOKEN}` };
    incoming.pipe(
      request(`${runtime.url}/mcp`, { method: incoming.method, headers }, (answer) =>
        answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)),
      ).on('error', () => {}),
    );
  });
  await once(front.listen(0, '127.0.0.1').unref(), 'listening');
  const args = [
    `${root}node_modules/@modelcontextprotocol/conformance/dist/index.js`,
    'server',
    '--suite',
    'all',
    '--url',
    `http://127.0.0.1:${front.address().port}/mcp`,
  ];
  const { stdout } = await promisify(execFile)(process.execPath, args, { cwd: folder }).catch((error) => error);
  const results = [...stdout.matchAll(/^(✓|✗) ([\w-]+):/gm)].filter(
    ([, , name]) => !/logging|completion|sampling|elicitation|resources|prompts/.test(name),
  );
  expect(results.filter(([, mark]) => mark === '✗').map(([line]) => line)).toEqual([]);
  expect(results).toHaveLength(14);
});
