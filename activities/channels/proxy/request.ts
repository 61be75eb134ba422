import { isUtf8 } from 'node:buffer';
import type { RouteRequest } from '../../../core/definitions/route.js';
import type { Schema } from '../../../core/definitions/schema.js';
import { matchPath, segmentsOf } from '../../../core/http/paths.js';
import { fromQuery } from '../../../core/http/query.js';
import type { HeaderMap } from '../../../core/http/status.js';
import { parseExactly } from '../../../core/json.js';
import { sha256 } from '../../../trail/keys/crypto.js';
import { valueIn } from '../http.js';

/** Bytes as JSON holds them. */
export interface Body {
  body?: string;
  encoding?: 'base64';
}

/** A process's request as it is stored, shown to approvers and sent. */
export interface Proxied extends Body {
  method: string;
  /** With its query. */
  path: string;
  headers: HeaderMap;
}

/** What differs between two tries of one request, says who is asking, or would turn it into another request. */
const DROPPED = [
  /^(authorization|x-api-key|cookie|host|connection|keep-alive|proxy-.*|te|trailer|transfer-encoding|upgrade|expect)$/,
  /^(content-length|accept-encoding|accept-language|sec-fetch-.*|user-agent|forwarded|x-forwarded-.*|x-real-ip|via)$/,
  /^(idempotency-key|x-(client-)?request-id|x-correlation-id|traceparent|tracestate|baggage|sentry-trace|x-amzn-trace-id)$/,
  /^(x-stainless-.*|x-stripe-client-.*|x-execution-session|x-action-call|x-work-reference)$/,
  /^x-(http-)?method(-override)?$|^x-(original|rewrite)-url$/,
];

export function toBody(bytes: Buffer): Body {
  if (bytes.length === 0) return {};
  return isUtf8(bytes) ? { body: bytes.toString() } : { body: bytes.toString('base64'), encoding: 'base64' };
}

export function bytesOf({ body, encoding }: Body): Buffer | undefined {
  return body === undefined ? undefined : Buffer.from(body, encoding);
}

/** The same request gives the same value, so that asking again finds its operation. */
export function proxied(method: string, path: string, given: HeaderMap, bytes: Buffer): Proxied {
  const kept = Object.entries(given).filter(
    ([name]) => !DROPPED.some((names) => names.test(name.replaceAll('_', '-'))),
  );
  const headers = Object.fromEntries(kept.sort(([a], [b]) => (a < b ? -1 : 1)));
  const type = headers['content-type'] ?? '';
  const boundary = /^multipart\/.*boundary="?([^";]+)/i.exec(type)?.[1];
  if (!boundary) return { method, path, headers, ...toBody(bytes) };
  const parts = bytes.toString('latin1').split(`--${boundary}`);
  const fixed = sha256(parts.join('')).slice(0, 40);
  headers['content-type'] = type.replace(/(boundary="?)[^";]+/i, (_, name: string) => name + fixed);
  return { method, path, headers, ...toBody(Buffer.from(parts.join(`--${fixed}`), 'latin1')) };
}

/** What rules see. */
export class ParsedRequest implements RouteRequest {
  readonly method: string;
  readonly path: string;
  readonly params: Record<string, string>;
  readonly query: RouteRequest['query'];
  readonly headers: HeaderMap;
  readonly body: unknown;

  constructor(
    readonly raw: Proxied,
    template: string | undefined,
  ) {
    const [path = '', query = ''] = raw.path.split(/\?(.*)/s);
    this.method = raw.method;
    this.path = path;
    this.params = (template && matchPath(template, segmentsOf(path))) || {};
    this.query = fromQuery(query);
    this.headers = raw.headers;
    this.body = parseBody(raw);
  }

  /** The request itself is what is stored and approved. */
  toJSON(): Proxied {
    return this.raw;
  }
}

export function requestSchema(template: string | undefined): Schema<ParsedRequest> {
  const validate = (raw: unknown): { value: ParsedRequest } => ({ value: new ParsedRequest(raw as Proxied, template) });
  return { '~standard': { validate, jsonSchema: { input: () => ({ type: 'object' }) } } };
}

/** Throws for a body that is not what its type says. */
function parseBody({ body, encoding, headers }: Proxied): unknown {
  const type = headers['content-type'] ?? '';
  if (body === undefined || encoding) return undefined;
  // Many vendors read JSON whatever its type is said to be, so the rules must too.
  if (/^application\/([\w.-]+\+)?json\s*(;|$)/i.test(type)) return parseExactly(body);
  const value = /^\s*[{[]/.test(body) ? valueIn({ body: Buffer.from(body) }) : body;
  return value === body && /^application\/x-www-form-urlencoded/i.test(type) ? fromQuery(body) : value;
}
