import type { ServerResponse } from 'node:http';
import { idempotencyHeaderOf } from '../../activities/channels/http/exchange.js';
import { problemOf } from '../../activities/channels/model/transcript.js';
import { bytesOf, proxied } from '../../activities/channels/proxy/request.js';
import { ANY_MODEL_CALL, findRoute, isModelCall, routeTool } from '../../activities/channels/proxy/routes.js';
import type { StoredAnswer } from '../../activities/channels/proxy.js';
import type { Scene } from '../../activities/channels/scene.js';
import { type Credential, originOf } from '../../core/definitions/credential.js';
import { httpMethod, type Route } from '../../core/definitions/route.js';
import { errorStatus, LedgerunError } from '../../core/errors.js';
import { climbs, segmentsOf } from '../../core/http/paths.js';
import type { HeaderMap } from '../../core/http/status.js';
import { limits } from '../../core/limits.js';
import { holdsRunToken, type RunToken } from '../../service/gateway/run-token.js';
import { readBytes } from '../body.js';
import { type Asks, ended, inDoubtMessage, type Outcome } from './asks.js';

const STREAMED = /^(text\/event-stream|application\/(x-)?(ndjson|jsonl|json-seq))/i;
/** The gateway has done the retrying that is safe. */
const NO_RETRY = { 'x-should-retry': 'false', 'stripe-should-retry': 'false' };

/** Answers a process's request as the vendor did. It writes to the socket itself, so that a broken stream looks broken. */
export async function proxy(asks: Asks, token: RunToken, request: Request, response: ServerResponse): Promise<void> {
  const url = new URL(request.url);
  const [prefix = '', name = token.credential] = /^\/gateway\/([\w-]+)(?=\/|$)/.exec(url.pathname) ?? [];
  const path = url.pathname.slice(prefix.length) || '/';
  const scene = await asks.enter(token.runId);
  const credential = credentialOf(scene, name, token);
  const route =
    routeOf(credential, request.method, path, url) ??
    (isModelCall(credential, request.method, path) ? ANY_MODEL_CALL : undefined);
  const tool = routeTool(credential, route, request.method);
  const keyHeader = idempotencyHeaderOf(credential);
  const headers = [...request.headers].filter(([header, value]) => header !== keyHeader && !holdsRunToken(value));
  // From the socket: a Request has no body for a GET, in which a search may have its query.
  const body = await readBytes(response.req.iterator({ destroyOnReturn: false }), limits.gatewayBytes);
  const left = new AbortController();
  response.once('close', () => left.abort());
  if (response.destroyed) return;

  const outcome = await asks.ask(scene, {
    name: tool.name,
    text: JSON.stringify(proxied(request.method, path + url.search, Object.fromEntries(headers), body)),
    tool,
    key: request.headers.get(keyHeader) ?? undefined,
    left: left.signal,
    listener: {
      headers: { 'user-agent': request.headers.get('user-agent') ?? 'ledgerun' },
      relay({ status, headers }) {
        if (!STREAMED.test(headers['content-type'] ?? '') || response.headersSent || response.destroyed)
          return undefined;
        response.writeHead(status, { ...headers, 'x-accel-buffering': 'no' }).flushHeaders();
        return (piece) => void response.write(piece);
      },
    },
  });
  // The end of a stream waits until its result is on record.
  if (response.headersSent)
    return void (outcome.operation?.status === 'succeeded' ? response.end() : response.destroy());
  const answer = await answerOf(outcome);
  const own: HeaderMap = outcome.operation ? { 'ledgerun-operation': outcome.operation.operationId } : {};
  // A client that follows a redirect or a link to the next page should come back through the gateway.
  const home = (target: string): string => {
    const next = URL.parse(target, originOf(credential) + path);
    return next && next.origin === originOf(credential) ? base + next.pathname + next.search : target;
  };
  const base = addressOf(request, scene.catalog.config.url) + prefix;
  const { link } = answer.headers;
  for (const [name, value] of Object.entries(answer.headers))
    if (name === 'location' || (name.endsWith('-location') && /^(\/|https?:)/.test(value))) own[name] = home(value);
  if (link) own.link = link.replace(/(?<=<)[^>]*(?=>)/g, home);
  const bytes = bytesOf(answer);
  // Last, since Node re-encodes a Content-Disposition that comes after it.
  if (bytes) own['content-length'] = String(bytes.length);
  response.writeHead(answer.status, { ...answer.headers, ...own }).end(bytes);
}

/** Where the process reached us. A proxy in front drops its port and path, which the config's `url` has. */
function addressOf({ url, headers }: Request, front: string | undefined): string {
  const { host, hostname } = new URL(url);
  const isForwarded = headers.has('x-forwarded-for') || headers.has('x-forwarded-proto');
  if (front && isForwarded && new URL(front).hostname === hostname) return front.replace(/\/+$/, '');
  return `${headers.get('x-forwarded-proto') === 'https' ? 'https' : 'http'}://${host}`;
}

/** In the shape that OpenAI's, Anthropic's and Stripe's SDKs all show to their users. */
export function refusal(status: number, code: string, message: string): StoredAnswer {
  const error = { type: 'ledgerun_error', code, message: `ledgerun: ${message}` };
  const headers = { 'content-type': 'application/json', ...(status !== 503 && NO_RETRY) };
  return { status, headers, body: JSON.stringify({ type: 'error', error }) };
}

function credentialOf({ agent }: Scene, name: string | undefined, token: RunToken): Credential {
  if (token.credential && token.credential !== name)
    throw new LedgerunError('forbidden', `This token is for the credential ${token.credential}.`);
  const credential = agent.credentials?.find((one) => one.name === name);
  if (credential) return credential;
  throw new LedgerunError(
    'not_found',
    `Agent ${agent.name} has no credential ${name}. Add it to the agent's \`credentials\`.`,
  );
}

/** Refuses a request that the vendor could take for another than the rules do. */
function routeOf(credential: Credential, method: string, path: string, url: URL): Route | undefined {
  const refuse = (why: string): never => {
    throw new LedgerunError('invalid', `The request is not sent: ${why}.`);
  };
  if (!httpMethod.safeParse(method).success || url.searchParams.has('_method')) refuse('its method is not a plain one');
  let segments: string[];
  try {
    segments = segmentsOf(path);
  } catch {
    return refuse('its path is not encoded properly');
  }
  if (segments.some(climbs)) refuse('its path holds an encoded ".."');
  const route = findRoute(credential, method, path)?.route;
  const respelt = segments
    .join('/')
    .replaceAll('\\', '/')
    .replace(/;[^/]*/g, '')
    .replace(/\.(json|xml)$/i, '');
  const other = findRoute(credential, method, respelt.split('/').map(encodeURIComponent).join('/'))?.route;
  const routes = credential.routes ?? [];
  const isEarlier = other && (!route || routes.indexOf(other) < routes.indexOf(route));
  return isEarlier
    ? refuse(`the vendor may read its path as ${other.path}. Write it that way, or list this spelling as a route`)
    : route;
}

async function answerOf({ scene, operation }: Outcome): Promise<StoredAnswer> {
  const { state, content } = scene;
  if (operation?.status === 'unknown') {
    const cause = await content.readOptional<string>(state.id, operation.calls.at(-1)?.error);
    return refusal(502, 'unknown', `${inDoubtMessage(operation)}${cause ? `\n${cause}` : ''}`);
  }
  const stored = await content.readOptional(state.id, operation?.result);
  if (operation?.status === 'succeeded') {
    const isVendors = typeof (stored as StoredAnswer | undefined)?.headers === 'object' && !operation.settlement;
    return isVendors
      ? (stored as StoredAnswer)
      : { status: 200, headers: { 'content-type': 'application/json' }, body: JSON.stringify(stored ?? {}) };
  }
  if (operation?.status === 'failed' && stored) {
    const answer = stored as StoredAnswer;
    return { ...answer, headers: { ...answer.headers, ...NO_RETRY } };
  }
  if (state.end) return refusal(errorStatus[ended(state).code], state.end.status, ended(state).message);
  const problem = operation && (await problemOf(scene, operation));
  if (operation?.status === 'denied')
    return refusal(operation.denial === 'schema' ? 400 : 403, operation.denial as string, problem as string);
  return operation?.status === 'failed'
    ? refusal(502, 'failed', problem as string)
    : refusal(503, 'unavailable', 'The call was not made. Ask again.');
}
