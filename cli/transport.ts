import type { IncomingMessage } from 'node:http';
import { Readable } from 'node:stream';
import { json } from 'node:stream/consumers';
import type { Transport } from '../client/http.js';

/** In place of `fetch`, which takes longer to load than a command takes to do all else. */
export const transport: Transport = async (url, { body, ...options }) => {
  const { request } = await (/^https:/i.test(url) ? import('node:https') : import('node:http'));
  const answer = await new Promise<IncomingMessage>((resolve, reject) =>
    request(url, options, resolve).on('error', reject).end(body),
  );
  return {
    status: answer.statusCode as number,
    headers: { get: (name) => answer.headers[name]?.toString() ?? null },
    json: () => json(answer),
    get body() {
      return Readable.toWeb(answer) as Response['body'];
    },
  };
};
