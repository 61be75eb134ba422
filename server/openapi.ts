import { z } from 'zod';
import { errorStatus } from '../core/errors.js';
import type { Route } from './route.js';

const problem = z.object({
  type: z.string(),
  title: z.string(),
  status: z.int(),
  detail: z.string(),
  code: z.enum(Object.keys(errorStatus)),
});

export function describeApi(routes: Route[], version: string): object {
  const paths: Record<string, Record<string, object>> = {};
  for (const route of routes) {
    const path = route.path.replace(/:(\w+)/g, '{$1}');
    paths[path] = { ...paths[path], [route.method]: describeRoute(route) };
  }
  return {
    openapi: '3.1.0',
    info: { title: 'ledgerun', version },
    security: [{ token: [] }],
    components: { securitySchemes: { token: { type: 'http', scheme: 'bearer' } } },
    paths,
  };
}

function describeRoute({ path, summary, allow, body, query, response, format, status }: Route): object {
  const inPath = [...path.matchAll(/:(\w+)/g)].map(([, name]) => ({
    name,
    in: 'path',
    required: true,
    schema: { type: 'string' },
  }));
  const inQuery = Object.entries((query && jsonSchema(query).properties) ?? {});
  const media =
    format === 'text'
      ? 'text/plain'
      : format === 'events'
        ? 'text/event-stream'
        : format === 'lines'
          ? 'application/jsonl'
          : 'application/json';
  return {
    summary,
    description: `Roles: ${allow.join(', ')}.`,
    parameters: [...inPath, ...inQuery.map(([name, schema]) => ({ name, in: 'query', schema }))],
    requestBody: body && { content: { 'application/json': { schema: jsonSchema(body) } } },
    responses: {
      [status ?? 200]: { description: summary, content: { [media]: { schema: jsonSchema(response) } } },
      default: { description: 'A problem', content: { 'application/problem+json': { schema: jsonSchema(problem) } } },
    },
  };
}

function jsonSchema(schema: z.ZodType): z.core.JSONSchema.BaseSchema {
  const { $schema: _, ...json } = z.toJSONSchema(schema, { io: 'input' });
  return json;
}
