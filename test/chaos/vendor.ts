import { EventEmitter, once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout } from 'node:timers/promises';

export const READS = ['lookup', 'find', 'model'];
const HONOURS_KEYS = ['charge', 'buy'];
const LATE_MS = 11_000;

/** Each with its share of the requests. */
export const VENDOR_FAULTS = { 'drop before': 0.04, 'drop after': 0.04, '500 after': 0.02, 429: 0.01, late: 0.005 };

/** An entry of the ledger, in words. */
export const show = ({ tool, ref, callId, runId }) => `${tool} ${ref} (${callId ?? 'no call'} of ${runId})`;

/** The judge. Its ledger has every request that arrived, and whether that had an effect. */
export async function startVendor(dice) {
  const vendor = Object.assign(new EventEmitter(), { ledger: [], cancelled: new Set(), open: 0 });
  const [seen, keys] = [new Map(), new Set()];
  vendor.effects = () => vendor.ledger.filter(({ effect }) => effect);

  const answer = async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, 'http://vendor');
    const { 'x-action-call': callId, 'x-execution-session': runId, 'idempotency-key': key } = request.headers;
    if (pathname === '/mcp' && request.method !== 'POST') return response.writeHead(405).end();
    const body = request.method === 'POST' ? await json(request) : Object.fromEntries(searchParams);
    const reply = (value, status = 200) =>
      response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(value));
    if (pathname === '/mcp' && body.method !== 'tools/call')
      return body.id === undefined ? response.writeHead(202).end() : reply(mcpAnswer(body));
    const [tool, { ref }] = body.params ? [body.params.name, body.params.arguments] : [pathname.slice(1), body];
    const name = `${tool} ${ref}`;
    seen.set(name, (seen.get(name) ?? 0) + 1);
    const fault = faultOf(dice.roll(name, seen.get(name)), tool);
    const entry = { at: Date.now(), tool, ref, callId, runId, fault, effect: false };
    vendor.ledger.push(entry);
    vendor.emit('request', entry, Number(request.headers['x-pid']));

    await setTimeout(fault === 'late' ? LATE_MS : dice.between(0, READS.includes(tool) ? 30 : 300, name, 'latency'));
    if (fault === 'drop before') return request.socket.destroy();
    if (fault === '429' || vendor.cancelled.has(callId)) return response.writeHead(fault === '429' ? 429 : 410).end();
    entry.effect = !READS.includes(tool) && !(HONOURS_KEYS.includes(tool) && keys.has(key));
    keys.add(key);
    if (fault === 'drop after') return request.socket.destroy();
    const found = tool === 'find' && vendor.effects().some((one) => one.ref === ref);
    return reply(body.params ? mcpAnswer(body) : { found }, fault === '500 after' ? 500 : 200);
  };
  const server = createServer({ keepAliveTimeout: 0 }, (request, response) => {
    vendor.open++;
    // A worker that is killed can leave half a request.
    answer(request, response)
      .catch(() => response.destroy())
      .finally(() => vendor.open--);
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return Object.assign(vendor, { url: `http://127.0.0.1:${server.address().port}` });
}

function mcpAnswer({ id, method }) {
  const result = {
    initialize: {
      protocolVersion: '2025-11-25',
      capabilities: { tools: {} },
      serverInfo: { name: 'vendor', version: '1' },
    },
    'tools/list': { tools: [{ name: 'ship', inputSchema: { type: 'object' } }] },
    'tools/call': { content: [{ type: 'text', text: 'Shipped.' }] },
  }[method];
  return { jsonrpc: '2.0', id, ...(result ? { result } : { error: { code: -32601, message: 'No such method.' } }) };
}

function faultOf(roll, tool) {
  let sum = 0;
  for (const [fault, share] of Object.entries(VENDOR_FAULTS)) {
    sum += share;
    // A command has no way to say "later".
    const isSpared = fault === 'late' ? READS.includes(tool) : fault === '429' && tool === 'restart';
    if (roll < sum) return isSpared ? undefined : fault;
  }
  return undefined;
}
