import type { z } from 'zod';
import type { Allowed } from '../service/access/authenticate.js';
import type { Context } from '../service/context.js';

interface Input<Body, Query> {
  id: string;
  digest: string;
  body: Body;
  query: Query;
  header(name: string): string | undefined;
  signal: AbortSignal;
}

export interface Route<Body = unknown, Query = unknown> {
  method: 'get' | 'post';
  path: string;
  summary: string;
  allow: Allowed;
  body?: z.ZodType<Body>;
  query?: z.ZodType<Query>;
  response: z.ZodType;
  /** `json` is for a handler that returns JSON text, `events` and `lines` for one that returns an async iterable. */
  format?: 'json' | 'text' | 'events' | 'lines';
  status?: 201;
  /** A launched process may use it, to launch another. */
  forProcesses?: true;
  /** It stops a run or keeps one alive, so the rate limit spares it. */
  unlimited?: true;
  handle(context: Context, input: Input<Body, Query>): Promise<unknown>;
}

export const route = <Body, Query>(definition: Route<Body, Query>): Route => definition as Route;
