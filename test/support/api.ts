import { once } from 'node:events';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { defineCredential } from 'ledgerun';

export const SECRET = 'marker-secret-7f3a91c2';
/** A port that a test has closed may be given to another test's server. This one never is. */
export const CLOSED = 'http://127.0.0.1:1';

/**
 * A stand-in vendor that keeps every request. `respond` gives JSON, `[status, JSON, headers]`, 'drop' to hang up,
 * or nothing if it has answered by itself.
 */
export async function startApi(respond = (_request, _response) => ({ ok: true })) {
  const requests = [];
  const server = createServer(async (incoming, response) => {
    const { method, url, headers } = incoming;
    const request = { method, url, headers, body: await text(incoming), number: requests.length + 1, id: '' };
    request.id = `req_${server.address().port}_${request.number}`;
    requests.push(request);
    response.setHeader('request-id', request.id);
    const answer = await respond(request, response);
    if (answer === 'drop') incoming.socket.destroy();
    if (answer === 'drop' || answer === undefined) return;
    const [status, body, more] = Array.isArray(answer) ? answer : [200, answer];
    response.writeHead(status, { 'content-type': 'application/json', ...more }).end(JSON.stringify(body));
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  const { port } = server.address();
  const origin = `http://127.0.0.1:${port}`;
  const credential = (fields = {}) =>
    defineCredential({ name: 'vendor', externalPrincipal: 'vendor-prod', origin, secret: () => SECRET, ...fields });
  return { origin, port, requests, server, credential };
}

/** Every byte of every file under a folder. */
export function bytesUnder(folder) {
  const paths = readdirSync(folder, { recursive: true }).map((name) => join(folder, name));
  return paths
    .filter((path) => statSync(path).isFile())
    .map((path) => readFileSync(path, 'latin1'))
    .join('');
}

/** A run's events and all its content, decrypted. */
export async function wholeTrail({ client, events }, id) {
  const all = await events(id);
  const refs = all.flatMap(({ content }) => Object.values(content));
  return JSON.stringify([all, await Promise.all(refs.map((ref) => client.runs.content(id, ref)))]);
}

/** Begins a process's run as a launcher does, with the test in the place of the process. */
export async function asProcess({ client, url }, defer, fields = {}) {
  const process = {
    pid: 1,
    sha256: '0'.repeat(64),
    confined: true,
    executable: '/bin/agent',
    args: [],
    cwd: '/',
    host: 'here',
    signer: null,
  };
  const { run, tokens } = await client.processes.launch({ process, ...fields });
  const done = new AbortController();
  defer(() => done.abort());
  void (async () => {
    while (await client.processes.heartbeat(run.id, done.signal).catch(() => false));
  })();
  const ask = (path, { headers, ...init } = {}) =>
    fetch(`${url}/gateway/vendor${path}`, {
      redirect: 'manual',
      ...init,
      headers: { authorization: `Bearer ${tokens.LEDGERUN_TOKEN}`, ...headers },
    });
  const post = (path, body, init = {}) =>
    ask(path, {
      method: 'POST',
      body: JSON.stringify(body),
      ...init,
      headers: { 'content-type': 'application/json', ...init.headers },
    });
  return { id: run.id, tokens, ask, post };
}
