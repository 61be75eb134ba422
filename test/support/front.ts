import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, createSecureServer } from 'node:http2';
import { join } from 'node:path';
import { programs } from './programs.js';

/** Stands before Temporal as its cloud does: it wants TLS, a client certificate and an API key. */
export async function startFront({ folder, defer }, address, apiKey) {
  const [crt, key] = [join(folder, 'tls.crt'), join(folder, 'tls.key')];
  const request = 'req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=temporal.test'.split(' ');
  const extensions = ['subjectAltName=DNS:temporal.test', 'basicConstraints=critical,CA:FALSE'].flatMap((one) => [
    '-addext',
    one,
  ]);
  execFileSync(programs.openssl, [...request, ...extensions, '-out', crt, '-keyout', key], { stdio: 'ignore' });
  const [cert, seen, upstream] = [readFileSync(crt), [], connect(`http://${address}`)];
  const server = createSecureServer({
    cert,
    key: readFileSync(key),
    ca: cert,
    requestCert: true,
    rejectUnauthorized: true,
  });
  server.on('stream', (stream, headers) => {
    seen.push(headers);
    stream.on('error', () => {});
    if (headers.authorization !== `Bearer ${apiKey}`)
      return stream.respond({ 'content-type': 'application/grpc', 'grpc-status': 16 }, { endStream: true });
    const call = upstream.request({ ...headers, ':scheme': 'http' }).on('error', () => stream.destroy());
    const trailers = {};
    call.on('trailers', (given) => Object.assign(trailers, given));
    call.on('response', (head) => {
      if (stream.destroyed) return;
      stream.respond(head, head['grpc-status'] ? { endStream: true } : { waitForTrailers: true });
      if (!head['grpc-status']) call.pipe(stream.on('wantTrailers', () => stream.sendTrailers(trailers)));
    });
    stream.on('close', () => call.close()).pipe(call);
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  defer(() => upstream.destroy());
  const env = {
    TEMPORAL_ADDRESS: `127.0.0.1:${server.address().port}`,
    TEMPORAL_API_KEY: apiKey,
    TEMPORAL_TLS_SERVER_NAME: 'temporal.test',
    TEMPORAL_TLS_SERVER_CA_CERT_PATH: crt,
    TEMPORAL_TLS_CLIENT_CERT_PATH: crt,
    TEMPORAL_TLS_CLIENT_KEY_DATA: readFileSync(key, 'utf8'),
  };
  return { env, seen };
}
