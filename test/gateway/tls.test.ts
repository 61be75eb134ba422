import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createSecureServer } from 'node:http2';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setDefaultCACertificates } from 'node:tls';
import { transmit } from '../../activities/channels/http/wire.js';
import { programs } from '../support/programs.js';
import { test } from '../support/runtime.js';

test.skipIf(!programs.openssl)(
  'each write has a connection of its own, also to a vendor that offers HTTP/2',
  async ({ folder, defer, expect }) => {
    const [crt, key] = [join(folder, 'tls.crt'), join(folder, 'tls.key')];
    const request = 'req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=vendor -addext subjectAltName=IP:127.0.0.1';
    execFileSync(programs.openssl, [...request.split(' '), '-out', crt, '-keyout', key], { stdio: 'ignore' });
    setDefaultCACertificates([readFileSync(crt)]);
    const server = createSecureServer(
      { cert: readFileSync(crt), key: readFileSync(key), allowHTTP1: true },
      ({ httpVersion, socket }, response) => response.end(`${httpVersion} ${socket.remotePort}`),
    );
    await once(server.listen(0, '127.0.0.1'), 'listening');
    defer(() => server.close());
    const url = new URL(`https://127.0.0.1:${server.address().port}/pay`);
    const write = { url, method: 'POST', headers: {}, signal: new AbortController().signal, ownConnection: true };
    const send = async () => (await text((await transmit(write)).body)).split(' ');
    const [first, second] = [await send(), await send()];
    expect([first[0], first[1] === second[1]]).toEqual(['1.1', false]);
  },
);
