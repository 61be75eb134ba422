import { PassThrough, type Readable, type Transform } from 'node:stream';
import { createBrotliDecompress, createUnzip, createZstdDecompress } from 'node:zlib';
import type { Dispatcher } from 'undici';
import type { HeaderMap } from '../../../core/http/status.js';

export interface WireRequest {
  url: URL;
  method: string;
  headers: HeaderMap;
  body?: Buffer;
  signal: AbortSignal;
  /** A connection that was kept may be closing just now, which would put a write in doubt for no reason. */
  ownConnection: boolean;
}

export interface WireResponse {
  status: number;
  headers: HeaderMap;
  /** Decompressed. It fails if the answer breaks off. */
  body: Readable;
}

/** There was no answer. `sent` is whether any of the request was given to a socket. */
export class Unanswered extends Error {
  constructor(
    readonly sent: boolean,
    cause: unknown,
  ) {
    super('The request got no answer.', { cause });
  }
}

const DECODERS = new Map<string, () => Transform>([
  ['gzip', createUnzip],
  ['x-gzip', createUnzip],
  ['deflate', createUnzip],
  ['br', createBrotliDecompress],
  ['zstd', createZstdDecompress],
]);
const UNREAD_CODING = /compress|,/;
const BODY_DIGEST = /^(content-md5|(content-|repr-)?digest|x-amz-checksum-.*|x-goog-hash)$/;

let pools: Promise<{ kept: Dispatcher; own: Dispatcher }> | undefined;

/** One request, with no redirect and no second try. The call's own timeout is the only one after connecting. */
export async function transmit({ url, signal, ownConnection, ...request }: WireRequest): Promise<WireResponse> {
  pools ??= import('undici').then(({ Agent }) => {
    // Over HTTP/2, requests would share a connection, and undici would send a refused one again.
    const options = { headersTimeout: 0, bodyTimeout: 0, allowH2: false };
    return { kept: new Agent(options), own: new Agent({ ...options, pipelining: 0 }) };
  });
  const pool = (await pools)[ownConnection ? 'own' : 'kept'];
  return new Promise((resolve, reject) => {
    let sending: Dispatcher.DispatchController | undefined;
    let body: Transform | undefined;
    const fail = (error: Error): void => {
      signal.removeEventListener('abort', abort);
      if (body) body.destroy(error);
      else reject(new Unanswered(sending !== undefined, error));
    };
    const abort = (): void => (sending ? sending.abort(signal.reason) : fail(signal.reason));
    if (signal.aborted) return abort();
    signal.addEventListener('abort', abort);
    pool.dispatch(
      { ...request, origin: url.origin, path: url.pathname + url.search, idempotent: false },
      {
        // Called on a connected socket, just before the first byte is written.
        onRequestStart(controller) {
          if (signal.aborted || sending) controller.abort(signal.reason ?? new Error('The connection was lost.'));
          else sending = controller;
        },
        onResponseStart(controller, status, received) {
          if (status < 200) return;
          const { 'content-encoding': encoding, ...rest } = received;
          const isEmpty =
            request.method === 'HEAD' || received['content-length'] === '0' || status === 204 || status === 304;
          const coding = isEmpty ? '' : String(encoding ?? '').toLowerCase();
          const decoder = DECODERS.get(coding);
          body = decoder?.() ?? new PassThrough();
          body.on('drain', () => controller.resume()).on('error', (error) => controller.abort(error));
          // What cannot be unpacked cannot be scrubbed.
          if (decoder ? status === 206 : UNREAD_CODING.test(coding))
            body.destroy(
              new RangeError(`It is packed with ${coding}, and cannot be unpacked. Ask for all of it, unpacked.`),
            );
          const headers = Object.entries(rest)
            .filter(([name]) => !(decoder && BODY_DIGEST.test(name)))
            .map(([name, value]) => [name, [value].flat().join(', ')]);
          resolve({ status, headers: Object.fromEntries(headers), body });
        },
        onResponseData(controller, chunk) {
          if (!body?.write(chunk)) controller.pause();
        },
        onResponseEnd() {
          signal.removeEventListener('abort', abort);
          body?.end();
        },
        onResponseError: (_, error) => fail(error),
      },
    );
  });
}
