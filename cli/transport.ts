import type { IncomingMessage } from 'node:http';
import { Readable } from 'node:stream';
import { json } from 'node:stream/consumers';
import type { Transport } from '../client/http.js';

const SILENCE_MS = 300_000;

/** In place of `fetch`, which takes longer to load than a command takes to do all else. */
export const transport: Transport = async (url, { body, ...options }) => {
  const { request } = await (/^https:/i.test(url) ? import('node:https') : import('node:http'));
  const answer = await new Promise<IncomingMessage>((resolve, reject) => {
    const sent = request(url, { ...options, timeout: SILENCE_MS }, resolve).on('error', reject);
    sent.on('timeout', () => sent.destroy(new Error(`It has been silent for ${SILENCE_MS / 1000} s`))).end(body);
  });
  return {
    status: answer.statusCode as number,
    headers: { get: (name) => answer.headers[name]?.toString() ?? null },
    json: () => json(answer),
    get body() {
      return Readable.toWeb(answer) as Response['body'];
    },
  };
};
