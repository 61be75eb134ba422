import { onlyThroughGate } from '../../../core/definitions/channel-tools.js';
import { type Credential, modelApiOf } from '../../../core/definitions/credential.js';
import { isSafeMethod, type Route } from '../../../core/definitions/route.js';
import type { AnyTool } from '../../../core/definitions/tool.js';
import { matchPath, segmentsOf } from '../../../core/http/paths.js';
import { cut } from '../../../core/json.js';
import { type ParsedRequest, requestSchema } from './request.js';

export interface Found {
  route: Route;
  params: Record<string, string>;
}

const SUMMARY_CHARS = 300;
const MODEL_PATHS = {
  openai: ['/v1/chat/completions', '/v1/responses', '/v1/responses/compact', '/v1/completions', '/v1/embeddings'],
  anthropic: ['/v1/messages'],
};
const modelRoutes = (paths: string[]): Route[] => paths.map((path) => ({ method: 'POST', path, effect: 'read' }));
const BUILT_IN = {
  openai: modelRoutes([...MODEL_PATHS.openai, '/v1/responses/input_tokens', '/v1/moderations']),
  anthropic: modelRoutes([...MODEL_PATHS.anthropic, '/v1/messages/count_tokens']),
};
/** Stands for every request that no route lists. */
const UNLISTED: Route = { path: '' };
/** For a provider that has its API behind a prefix. */
export const ANY_MODEL_CALL: Route = { method: 'POST', path: '/*', name: 'model', effect: 'read' };
const tools = new WeakMap<Credential, Map<Route, { read: AnyTool; write: AnyTool }>>();

function routesOf(credential: Credential): Route[] {
  const api = modelApiOf(credential);
  return [...(credential.routes ?? []), ...(api ? BUILT_IN[api] : [])];
}

export function findRoute(credential: Credential, method: string, path: string): Found | undefined {
  let segments: string[];
  try {
    segments = segmentsOf(path);
  } catch {
    return undefined;
  }
  for (const route of routesOf(credential)) {
    const fits = !route.method || route.method === method || (route.method === 'GET' && method === 'HEAD');
    const params = fits && matchPath(route.path, segments);
    if (params) return { route, params };
  }
  return undefined;
}

/** By the path's end, so that it also holds behind a prefix, and whichever route the operator has put first. */
export function isModelCall(credential: Credential, method: string, path: string): boolean {
  const api = modelApiOf(credential);
  const plain = `/${segmentsOf(path).join('/').toLowerCase()}`;
  return (
    method === 'POST' &&
    api !== undefined &&
    MODEL_PATHS[api].some((known) => plain.endsWith(known.slice('/v1'.length)))
  );
}

/** The tool that a route makes of a request. One that no route lists is a read only if its method is safe. */
export function routeTool(credential: Credential, route: Route | undefined, method: string | undefined): AnyTool {
  const known = tools.get(credential) ?? new Map();
  tools.set(credential, known);
  const key = route ?? UNLISTED;
  if (!known.has(key)) known.set(key, { read: toolOf(credential, key, true), write: toolOf(credential, key, false) });
  return known.get(key)[isSafeMethod(method) ? 'read' : 'write'];
}

export function routeTools(credential: Credential): AnyTool[] {
  return routesOf(credential).map((route) => routeTool(credential, route, route.method));
}

function toolOf(credential: Credential, { method, path, name, ...rules }: Route, isSafe: boolean): AnyTool {
  const words = path ? [method ?? '', path] : [isSafe ? 'read' : 'write'];
  const effect = rules.effect ?? (isSafe ? 'read' : 'irreversible');
  return {
    name:
      name ??
      [credential.name, ...words]
        .join('_')
        .toLowerCase()
        .replace(/[\W_]+/g, '_')
        .replace(/_$/, '')
        .slice(0, 64),
    description: path
      ? `${method ?? 'Any method on'} ${path} at ${credential.origin}`
      : `A request to ${credential.origin} that no route lists.`,
    input: requestSchema(path),
    summary: ({ raw }: ParsedRequest) =>
      cut(
        `${raw.method} ${credential.origin}${raw.path} ${raw.encoding ? '(a binary body)' : (raw.body ?? '')}`.trim(),
        SUMMARY_CHARS,
      ),
    // A program asks for the same thing again and again without being stuck.
    polling: effect === 'read',
    timeout: '10m',
    ...rules,
    effect,
    credential,
    channel: { kind: 'proxy', method, path: path || undefined },
    run: onlyThroughGate,
  };
}
