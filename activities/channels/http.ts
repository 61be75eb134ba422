import { isUtf8 } from 'node:buffer';
import type { HttpRequest } from '../../core/definitions/channel-tools.js';
import { type Credential, originOf } from '../../core/definitions/credential.js';
import { isSafeMethod } from '../../core/definitions/route.js';
import type { AnyTool, RunInfo } from '../../core/definitions/tool.js';
import { effectOf } from '../../core/definitions/tool-rules.js';
import { fillPath, placeholdersOf } from '../../core/http/paths.js';
import { toQuery } from '../../core/http/query.js';
import { parseExactly } from '../../core/json.js';
import type { CallContext, CallResult, Send } from '../gate/action.js';
import { reclassified, returned, unusable } from './function.js';
import { type Answer, exchange, type Outgoing, type Sender } from './http/exchange.js';

const OTHER_CHARSET =
  /charset="?(iso-8859-(?:1[345]|[1-8])|windows-125[0-8]|latin1|utf-16(?:le|be)?|shift_jis|euc-(?:jp|kr)|gbk|gb2312|big5|koi8-r)\b/i;

/** Throws if the arguments make no request. */
export function httpCall(
  tool: AnyTool,
  request: HttpRequest<unknown>,
  args: Record<string, unknown>,
  run: RunInfo,
): Send {
  const outgoing = outgoingOf(tool.credential as Credential, request, args, run);
  return async (context): Promise<CallResult> => {
    const { answer, ...end } = await exchange(outgoing, senderOf(tool, run, context));
    if (end.ending === 'succeeded') return { ...end, ...(await resultOf(tool, answer as Answer)) };
    const error = Object.assign(new Error(end.message), answer && { ...answer, body: valueIn(answer) });
    return { ...end, ...reclassified(tool, error, end) };
  };
}

async function resultOf(tool: AnyTool, { headers, body }: Answer): Promise<CallResult> {
  const type = headers['content-type'] ?? 'no type';
  const charset = OTHER_CHARSET.exec(type)?.[1];
  const isWhole = charset !== undefined || isUtf8(body);
  if (!isWhole && !/^text\/|json|xml/i.test(type))
    return unusable(
      tool,
      `The answer (${type}, ${body.length} bytes) is not text. Read it with ctx.fetch in a tool of your own.`,
    );
  const result = await returned(tool, valueOfText(new TextDecoder(charset).decode(body)));
  const flaw = 'Some of the answer is not UTF-8, and stands here as \ufffd.';
  return isWhole || result.ending !== 'succeeded' ? result : { flaw, ...result };
}

export function senderOf(tool: AnyTool, run: RunInfo, { callId, idempotencyKey, signal }: CallContext): Sender {
  const { credential, idempotent = false } = tool;
  return {
    credential,
    run,
    callId,
    signal,
    idempotent,
    idempotencyKey: effectOf(tool) === 'read' ? undefined : idempotencyKey,
  };
}

function outgoingOf(
  credential: Credential,
  request: HttpRequest<unknown>,
  args: Record<string, unknown>,
  run: RunInfo,
): Outgoing {
  const { method, path, encoding = 'json' } = request;
  const inPath = placeholdersOf(path);
  const rest = Object.fromEntries(Object.entries(args).filter(([name]) => !inPath.includes(name)));
  const takesBody = !isSafeMethod(method) && method !== 'DELETE';
  const url = new URL(originOf(credential) + fillPath(path, args));
  url.search = toQuery(request.query?.(args, run) ?? (takesBody ? {} : rest));
  const value = request.body ? request.body(args, run) : takesBody ? rest : undefined;
  const headers = new Headers(typeof request.headers === 'function' ? request.headers(args, run) : request.headers);
  const type = encoding === 'form' ? 'application/x-www-form-urlencoded' : 'application/json';
  return {
    url,
    method,
    headers: {
      accept: 'application/json, */*',
      ...(value !== undefined && { 'content-type': type }),
      ...Object.fromEntries(headers),
    },
    body:
      value === undefined
        ? undefined
        : Buffer.from(encoding === 'form' ? toQuery(value as object) : JSON.stringify(value)),
  };
}

export function valueIn({ body }: Pick<Answer, 'body'>): unknown {
  return valueOfText(new TextDecoder().decode(body));
}

/** JSON if it is that, and else text. */
function valueOfText(text: string): unknown {
  try {
    return parseExactly(text);
  } catch {
    return text || null;
  }
}
