import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { defineTool, singleRequest } from 'ledgerun';
import { z } from 'zod';

/**
 * A stand-in vendor that counts effects. Each request takes the next of `plan`, and the last one repeats:
 * 'ok', 'drop' (commit, then hang up), a status, `[status, headers]`, or a function that gives one of those.
 */
export async function startVendor(...plan) {
  const vendor = { requests: [], effects: [], plan };
  const byKey = new Map();
  const server = createServer(async (request, response) => {
    const seen = {
      body: await json(request),
      key: request.headers['idempotency-key'],
      callId: request.headers['x-call'],
    };
    const number = vendor.requests.push(seen);
    const planned = vendor.plan[Math.min(number, vendor.plan.length) - 1] ?? 'ok';
    const commit = () => {
      const id = byKey.get(seen.key) ?? vendor.effects.push(seen.body);
      if (seen.key) byKey.set(seen.key, id);
      return id;
    };
    const [how, headers] = [typeof planned === 'function' ? await planned(seen) : planned].flat();
    const id = typeof how === 'string' && commit();
    if (how === 'drop') return request.socket.destroy();
    response.writeHead(how === 'ok' ? 200 : how, { 'x-request-id': `req_${number}`, ...headers });
    response.end(JSON.stringify({ id }));
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return Object.assign(vendor, { url: `http://127.0.0.1:${server.address().port}`, server });
}

export async function post(url, body, { key, callId, signal, setVendorRequestId } = {}) {
  const headers = { ...(key && { 'idempotency-key': key }), ...(callId && { 'x-call': callId }) };
  const response = await fetch(url, { method: 'POST', headers, body: JSON.stringify(body), signal });
  setVendorRequestId?.(response.headers.get('x-request-id'));
  if (!response.ok) throw Object.assign(new Error(`The vendor answered ${response.status}.`), { response });
  return response.json();
}

/** A tool that makes one request to the vendor. It is irreversible and asks nobody, unless `fields` says otherwise. */
export function vendorTool({ url }, fields = {}) {
  return defineTool({
    name: 'pay',
    description: 'Pay an amount.',
    input: z.object({ amount: z.number() }),
    approval: 'none',
    retry: { delay: 1 },
    classifyError: singleRequest,
    run: (args, context) => post(url, args, { ...context, key: fields.idempotent && context.idempotencyKey }),
    ...fields,
  });
}
