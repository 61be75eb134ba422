import { z } from 'zod';
import { LedgerunError } from '../errors.js';
import { pathTemplate, placeholdersOf } from '../http/paths.js';
import type { Credential } from './credential.js';
import { type HttpMethod, httpMethod, isSafeMethod } from './route.js';
import { callback, check, jsonSchemaOf, type Schema } from './schema.js';
import { type AnyContext, type ArgsOf, defineTool, type RunInfo, type Tool } from './tool.js';

export interface HttpRequest<Args = never, Context = AnyContext> {
  method: HttpMethod;
  /** Such as `/v1/orders/{id}`. Each `{name}` is filled from the arguments, and the rest are the query or body. */
  path: string;
  query?(args: Args, run: RunInfo<Context>): object;
  body?(args: Args, run: RunInfo<Context>): unknown;
  headers?: Record<string, string> | ((args: Args, run: RunInfo<Context>) => Record<string, string>);
  /** Default: `'json'`. */
  encoding?: 'json' | 'form';
}

export interface SshRequest<Args = never, Context = AnyContext> {
  /** The program and its arguments. Each is quoted, so the remote shell reads none of them as syntax. */
  command(args: Args, run: RunInfo<Context>): (string | number)[];
  stdin?(args: Args, run: RunInfo<Context>): string;
}

export interface SshResult {
  stdout: string;
  stderr: string;
}

/** How the gate makes a call that is not a function of the operator's. It is part of the tool's version. */
export type Channel =
  | ({ kind: 'http' } & HttpRequest<unknown>)
  | ({ kind: 'ssh' } & SshRequest<unknown>)
  | { kind: 'mcp'; server: string; tool: string; digest: string }
  | { kind: 'own words' }
  | { kind: 'proxy'; method: string | undefined; path: string | undefined };

type Named<Name, Input extends Schema, Result, Context> = Tool<ArgsOf<Input>, Result, Context> & {
  name: Name;
  input: Input;
};
type Without<T> = Omit<T, 'run' | 'channel' | 'externalPrincipal'> & { credential: Credential };

const httpRequest = z.object({
  method: httpMethod,
  path: pathTemplate.refine((path) => !path.endsWith('*'), 'cannot end in "*"'),
  query: callback.optional(),
  body: callback.optional(),
  headers: z.union([z.record(z.string(), z.string()), callback]).optional(),
  encoding: z.enum(['json', 'form']).optional(),
});

/** Stands in for the `run` of a tool that has a channel. */
export function onlyThroughGate(): never {
  throw new LedgerunError('invalid', 'Only the gate can make this call. Give the tool to an agent.');
}

/** A tool that is one HTTP request. A GET is a read, unless `effect` says otherwise. */
export function httpTool<const Name extends string, Input extends Schema, Context = AnyContext>(
  definition: Without<Named<Name, Input, unknown, Context>> & HttpRequest<ArgsOf<Input>, Context>,
): Named<Name, Input, unknown, Context> {
  const { method, path, query, body, headers, encoding, ...rest } = definition;
  const request = { method, path, query, body, headers, encoding };
  check(httpRequest, request, `Tool "${rest.name}"`);
  if (!rest.credential?.origin) invalid(rest.name, 'It needs a `credential` with an `origin`.');
  const effect = rest.effect ?? (isSafeMethod(method) ? 'read' : undefined);
  const tool = defineTool({ ...rest, effect, channel: { kind: 'http', ...request } as Channel, run: onlyThroughGate });
  const fields = jsonSchemaOf(tool.input).properties ?? {};
  const stray = placeholdersOf(path).find((name) => !Object.hasOwn(fields, name));
  return stray ? invalid(rest.name, `Its path has {${stray}}, which its \`input\` lacks.`) : tool;
}

/** A tool that runs one command on a host. */
export function sshTool<const Name extends string, Input extends Schema, Context = AnyContext>(
  definition: Without<Named<Name, Input, SshResult, Context>> & SshRequest<ArgsOf<Input>, Context>,
): Named<Name, Input, SshResult, Context> {
  const { command, stdin, ...rest } = definition;
  if (typeof command !== 'function') invalid(rest.name, "Its `command` must be a function such as () => ['uptime'].");
  if (!rest.credential?.host) invalid(rest.name, 'It needs a `credential` with a `host`.');
  return defineTool({ ...rest, channel: { kind: 'ssh', command, stdin }, run: onlyThroughGate });
}

function invalid(tool: string, why: string): never {
  throw new LedgerunError('invalid', `Tool "${tool}" is not valid. ${why}`);
}
