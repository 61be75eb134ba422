import { isToolError } from '../errors.js';
import type { Ending, ErrorCategory } from '../schemas/fields.js';

/** Where a failed call falls in the outcome table. */
export interface Placement {
  ending: Exclude<Ending, 'succeeded'>;
  category?: ErrorCategory;
  status?: number;
  retryAfterMs?: number;
  /** Another attempt would end the same way. */
  final?: boolean;
}

type Fields = Record<string, unknown>;

const NEVER_CONNECTED = new Set([
  'ECONNREFUSED',
  'ENOTFOUND',
  'EAI_AGAIN',
  'UND_ERR_CONNECT_TIMEOUT',
  'CERT_HAS_EXPIRED',
  'ERR_TLS_CERT_ALTNAME_INVALID',
]);
const BROKEN = /^(ECONNRESET|EPIPE|ETIMEDOUT|EHOSTUNREACH|ENETUNREACH|(UND_ERR|ERR_HTTP2)_\w+)$/;
const REQUEST_ID_HEADERS = [
  'x-request-id',
  'request-id',
  'x-github-request-id',
  'x-amzn-requestid',
  'x-amzn-request-id',
  'x-amz-request-id',
];
const STATUS_CATEGORIES: Record<number, ErrorCategory> = {
  401: 'permission_denied',
  403: 'permission_denied',
  404: 'not_found',
  408: 'timeout',
  409: 'conflict',
  429: 'rate_limit',
};

/**
 * Places an error as if the call made exactly one request, from the status and socket code that `fetch`, the
 * AI SDK and vendors' SDKs put on their errors. A write that is one request can use it as its `classifyError`.
 */
export function singleRequest(error: unknown): Placement {
  const chain = causes(error);
  const status = chain.map(statusOf).find((value) => value !== undefined);
  if (isToolError(error)) {
    const category = (status && STATUS_CATEGORIES[status]) || 'tool_error';
    return { ending: error.retry ? 'not-executed' : 'rejected', category, status, retryAfterMs: error.retryAfterMs };
  }
  if (status !== undefined) return placeStatus(status);
  const codes = chain.map(({ code }) => String(code));
  if (codes.some((code) => NEVER_CONNECTED.has(code))) return { ending: 'not-executed', category: 'connection' };
  if (codes.some((code) => BROKEN.test(code))) return { ending: 'perhaps-executed', category: 'connection' };
  const timedOut = chain.some(({ name }) => name === 'TimeoutError');
  return { ending: 'perhaps-executed', category: timedOut ? 'timeout' : 'unexpected' };
}

export function placeStatus(status: number): Placement {
  const category = STATUS_CATEGORIES[status] ?? (status < 500 ? 'invalid_request' : 'server_error');
  const ending = status === 429 ? 'not-executed' : status === 408 || status >= 500 ? 'perhaps-executed' : 'rejected';
  return { ending, category, status };
}

/** The default for a write: the request that failed may not have been its first, so only a `ToolError` is sure. */
export function manyRequests(error: unknown): Placement {
  const placement = singleRequest(error);
  if (isToolError(error)) return placement;
  const final = placement.ending === 'rejected' && placement.status !== 409;
  return { ...placement, ending: 'perhaps-executed', final };
}

/** The response headers that an error carries, if any. */
export function headersOf(error: unknown): unknown {
  return causes(error)
    .map((link) => link.responseHeaders ?? link.headers ?? (link.response as Fields | undefined)?.headers)
    .find(Boolean);
}

export function requestIdOf(headers: unknown): string | undefined {
  return REQUEST_ID_HEADERS.map((name) => header(headers, name)).find(Boolean);
}

export function retryAfterOf(headers: unknown, now: number): number | undefined {
  const exact = header(headers, 'retry-after-ms');
  const value = header(headers, 'retry-after') ?? '';
  // Numbers first: Date.parse reads "120" as a year.
  const ms = exact ? Number(exact) : /^\d+(\.\d+)?$/.test(value) ? Number(value) * 1000 : Date.parse(value) - now;
  return Number.isNaN(ms) ? undefined : Math.max(0, Math.ceil(ms));
}

function header(headers: unknown, name: string): string | undefined {
  const source = (headers ?? {}) as Fields;
  const value = typeof source.get === 'function' ? source.get(name) : source[name];
  return typeof value === 'string' ? value.trim() : undefined;
}

function statusOf(link: Fields): number | undefined {
  const status = link.statusCode ?? link.status ?? (link.response as Fields | undefined)?.status;
  return typeof status === 'number' && Number.isInteger(status) && status >= 400 && status < 600 ? status : undefined;
}

function causes(error: unknown): Fields[] {
  const chain: Fields[] = [];
  for (let link = error; typeof link === 'object' && link !== null && chain.length < 8; link = (link as Fields).cause) {
    chain.push(link as Fields);
  }
  return chain;
}
