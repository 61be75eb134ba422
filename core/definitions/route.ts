import { z } from 'zod';
import { pathTemplate } from '../http/paths.js';
import { name } from './schema.js';
import type { Tool } from './tool.js';
import { needsArgumentRule, toolRules } from './tool-rules.js';

export const httpMethod = z.enum(['GET', 'HEAD', 'OPTIONS', 'POST', 'PUT', 'PATCH', 'DELETE']);
export type HttpMethod = z.infer<typeof httpMethod>;

/** A launched process's request, as a route's rules see it. */
export interface RouteRequest {
  method: string;
  path: string;
  /** What the path has in the place of each `{name}`. */
  params: Record<string, string>;
  query: Record<string, string | string[]>;
  headers: Record<string, string>;
  /** Parsed, if it is JSON or a form. */
  // biome-ignore lint/suspicious/noExplicitAny: each vendor has its own
  body: any;
}

/** Makes a tool of the requests that match it. */
export interface Route extends Pick<Tool<RouteRequest>, keyof typeof toolRules> {
  /** Default: any. */
  method?: HttpMethod;
  /** Such as `/v1/charges/{id}`. A last `*` stands for any rest. */
  path: string;
  /** For grants and the journal. Default: made from the credential, method and path. */
  name?: string;
}

export function isSafeMethod(method: string | undefined): boolean {
  return method === 'GET' || method === 'HEAD' || method === 'OPTIONS';
}

export const routeShape = z
  .strictObject({ ...toolRules, method: httpMethod.optional(), path: pathTemplate, name: name.optional() })
  .superRefine((route, context) =>
    needsArgumentRule({ ...route, effect: route.effect ?? (isSafeMethod(route.method) ? 'read' : undefined) }, context),
  );
