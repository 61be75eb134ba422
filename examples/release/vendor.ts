import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';

export interface Vendor {
  url: string;
  /** By idempotency key. */
  deployments: Map<string, object>;
  requests: number;
}

/** A stand-in deployment service on loopback. `interfere` runs after each commit, and says whether to hang up. */
export async function startVendor(interfere: (request: number) => boolean = () => false): Promise<Vendor> {
  const vendor: Vendor = { url: '', deployments: new Map(), requests: 0 };
  const server = createServer(async (request, response) => {
    const key = String(request.headers['idempotency-key']);
    const body = await json(request).catch(() => undefined);
    if (!body) return void response.writeHead(400).end();
    const deployment = vendor.deployments.get(key) ?? { ...body, id: `dep_${vendor.deployments.size + 1}` };
    vendor.deployments.set(key, deployment);
    if (interfere(++vendor.requests)) request.socket.destroy();
    else response.writeHead(201, { 'x-request-id': `req_${vendor.requests}` }).end(JSON.stringify(deployment));
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  vendor.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return vendor;
}
