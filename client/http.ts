import { type ErrorCode, LedgerunError, messageOf, trustFix } from '../core/errors.js';

/** As much of `fetch` as the client uses. */
export type Transport = (
  url: string,
  request: { method: string; headers: Record<string, string>; body?: string; signal?: AbortSignal },
) => Promise<Answer>;
export type Answer = Pick<Response, 'status' | 'json' | 'body'> & { headers: Pick<Headers, 'get'> };

export interface ClientOptions {
  url: string;
  token: string;
  fetch?: Transport;
  /** Why you read, for the journal. */
  purpose?: string;
  /** Get what views would mask. Each such read is journaled. */
  reveal?: boolean;
  /** For a platform's token: the tenant to act in, and the person to act for. */
  tenant?: string;
  onBehalfOf?: string;
}

export interface Call {
  query?: object;
  body?: object;
  headers?: Record<string, string | undefined>;
  signal?: AbortSignal;
}

const UNFIT_FOR_A_HEADER = /[^ -~]/gu;
const FROM_A_PROXY: Record<number, string> = {
  413: 'Raise the limit on bodies of the proxy in front of it.',
  502: 'The proxy in front of it reaches no `ledgerun serve`. Try again shortly.',
  504: 'Raise the timeout of the proxy in front of it.',
};

/** Makes one request: a POST if it has a body. Any failure becomes a `LedgerunError`. */
export async function request(options: ClientOptions, path: string, call: Call = {}): Promise<Answer> {
  const { url, token, fetch: send = fetch } = options;
  const query = Object.entries(call.query ?? {}).filter(([, value]) => value !== undefined && value !== null);
  const body = call.body && JSON.stringify(call.body);
  const { purpose, reveal, tenant, onBehalfOf } = options;
  const said = Object.entries({ purpose, reveal, tenant, 'on-behalf-of': onBehalfOf }).flatMap(([name, value]) =>
    value ? [[`ledgerun-${name}`, encodeURIComponent(value)]] : [],
  );
  const own = Object.entries(call.headers ?? {}).flatMap(([name, value]) =>
    typeof value === 'string' ? [[name, value.toWellFormed().replace(UNFIT_FOR_A_HEADER, encodeURIComponent)]] : [],
  );
  const authorization = `Bearer ${token}`.trim();
  if (authorization.match(UNFIT_FOR_A_HEADER))
    throw new LedgerunError(
      'unauthenticated',
      'The token holds a line break or a character that no token has. Copy it again.',
    );
  let response: Answer;
  try {
    response = await send(
      `${url.replace(/\/+$/, '')}/v1${path}${query.length ? `?${new URLSearchParams(query)}` : ''}`,
      {
        method: body ? 'POST' : 'GET',
        headers: {
          authorization,
          'content-type': 'application/json',
          ...Object.fromEntries([...said, ...own]),
        },
        body,
        signal: call.signal,
      },
    );
  } catch (error) {
    call.signal?.throwIfAborted();
    throw noAnswer(options, error);
  }
  if (response.status < 300) return response;
  const problem = (await response.json().catch(() => null)) as { code?: ErrorCode; detail?: string } | null;
  const error = new LedgerunError(
    problem?.code ?? (response.status >= 500 ? 'unavailable' : 'invalid'),
    problem?.detail ??
      `${url} answered ${response.status}, and not as ledgerun does. ${FROM_A_PROXY[response.status] ?? 'Check the URL.'}`,
  );
  if (error.code === 'rate_limited') error.retryAfter = Number(response.headers.get('retry-after'));
  throw error;
}

/** An answer that breaks off is no answer either. */
export async function jsonOf<T>(options: ClientOptions, path: string, call?: Call): Promise<T> {
  const response = await request(options, path, call);
  return response.json().catch((error: unknown) => {
    call?.signal?.throwIfAborted();
    throw noAnswer(options, error);
  }) as Promise<T>;
}

function noAnswer({ url, token }: ClientOptions, error: unknown): LedgerunError {
  const root = (error as Error).cause ?? error;
  const cause = messageOf(root).replaceAll(token, '…');
  const fix = trustFix(root) ?? 'Start `ledgerun dev` or `ledgerun serve`, or check the URL.';
  return new LedgerunError('unavailable', `No answer from ${url}: ${cause}. ${fix}`, { cause: error });
}
