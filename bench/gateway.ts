// What the gateway adds to a request, beside the same request sent straight to the vendor.
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { defineAgent, defineCredential } from 'ledgerun';
import { startTestRuntime } from 'ledgerun/testing';
import { median } from './workloads.js';

const KB = 1024;
const usage = '"usage":{"prompt_tokens":1,"completion_tokens":1}';
const vendor = createServer(async (request, response) => {
  await buffer(request);
  const bytes = Number(request.headers['x-bytes']);
  if (!request.url?.includes('chat')) return void response.end(`{"text":"${'x'.repeat(bytes)}"}`);
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  for (let sent = 0; sent < bytes; sent += 50) response.write('data: {"choices":[{"delta":{"content":"word"}}]}\n\n');
  response.end(`data: {"choices":[],${usage}}\n\ndata: [DONE]\n\n`);
});
await once(vendor.listen(0, '127.0.0.1'), 'listening');
const origin = `http://127.0.0.1:${(vendor.address() as AddressInfo).port}`;
const routes = [{ path: '/v1/orders', approval: 'none' } as const];
const credential = defineCredential({
  name: 'vendor',
  externalPrincipal: 'vendor',
  origin,
  secret: () => 'the-secret',
  provider: 'openai',
  routes,
});
const budget = { steps: 100_000 };
const runtime = await startTestRuntime({
  agents: [defineAgent({ name: 'coder', external: true, credentials: [credential], budget })],
});
const { processes } = runtime.client;
const facts = {
  pid: process.pid,
  sha256: '0'.repeat(64),
  confined: false,
  executable: 'bench',
  args: [],
  cwd: '/',
  host: 'bench',
  signer: null,
};
const { run, tokens } = await processes.launch({ process: facts });
const done = new AbortController();
void (async () => {
  while (await processes.heartbeat(run.id, done.signal).catch(() => false));
})();

const cases = [
  { name: 'read, 1 KB back', path: '/v1/orders', sent: 0, back: KB, times: 1000 },
  { name: 'write, 1 KB each way', path: '/v1/orders', sent: KB, back: KB, times: 1000 },
  {
    name: 'model, 200 KB prompt, 500 pieces back',
    path: '/v1/chat/completions',
    sent: 200 * KB,
    back: 25_000,
    times: 200,
  },
  { name: 'read, 10 MB back', path: '/v1/orders', sent: 0, back: 10 * KB * KB, times: 10 },
];
const table: Record<string, object> = {};
for (const { name, path, sent, back, times } of cases) {
  const taken: [number[], number[]] = [[], []];
  for (let index = 0; index < times; index++) {
    const body = sent ? JSON.stringify({ model: 'gpt-5', stream: true, index, text: 'x'.repeat(sent) }) : undefined;
    const headers = {
      authorization: `Bearer ${tokens.LEDGERUN_TOKEN}`,
      'content-type': 'application/json',
      'x-bytes': String(back),
    };
    for (const [way, base] of [origin, `${runtime.url}/gateway/vendor`].entries()) {
      const startedAt = performance.now();
      const response = await fetch(base + path, { method: body ? 'POST' : 'GET', headers, body });
      if ((await response.arrayBuffer()).byteLength < back)
        throw new Error(`${name} got ${response.status}, and too little.`);
      taken[way]?.push(performance.now() - startedAt);
    }
  }
  const [direct = 0, through = 0] = taken.map(median);
  table[name] = {
    'direct, ms': +direct.toFixed(2),
    'gateway, ms': +through.toFixed(2),
    'added, ms': +(through - direct).toFixed(2),
  };
}
done.abort();
await runtime.stop();
vendor.close();
console.table(table);
