import { type Placement, requestIdOf } from '../../../core/decisions/classify.js';
import { type Credential, modelApiOf, originOf } from '../../../core/definitions/credential.js';
import type { RunInfo } from '../../../core/definitions/tool.js';
import { messageOf, trustFix } from '../../../core/errors.js';
import { type HeaderMap, placeAnswer } from '../../../core/http/status.js';
import { limits } from '../../../core/limits.js';
import { scrubber, scrubText } from '../../gate/scrub.js';
import { NoSecret, type Secret, secretOf } from '../../gate/secrets.js';
import { transmit, Unanswered, type WireResponse } from './wire.js';

export interface Outgoing {
  url: URL;
  method: string;
  /** With names in lower case. */
  headers: HeaderMap;
  body?: Buffer;
}

/** Who a request is made for. */
export interface Sender {
  credential: Credential | undefined;
  run: RunInfo;
  callId: string | undefined;
  /** Set for a write. */
  idempotencyKey: string | undefined;
  idempotent: boolean;
  signal: AbortSignal;
}

/** An answer with no secret in it. */
export interface Answer {
  status: number;
  headers: HeaderMap;
  body: Buffer;
}

/** Is given the start of a success, and returns where its body goes as it comes, if anywhere. */
export type Relay = (head: Omit<Answer, 'body'>) => ((piece: Buffer) => void) | undefined;

export type Exchange = { vendorRequestId?: string } & (
  | { ending: 'succeeded'; answer: Answer }
  | (Placement & { message: string; answer?: Answer })
);

/** They belong to one connection, or to one encoding of the body. */
const HOP_BY_HOP =
  /^(connection|keep-alive|proxy-.*|te|trailer|transfer-encoding|upgrade|expect|host|content-length|accept-encoding)$/;
const ATTRIBUTION = /^x[-_](execution[-_]session|action[-_]call|work[-_]reference)$/;
const ERROR_BYTES = 4000;

/** Signs a request, sends it once, and places its end in the outcome table. Never throws. */
export async function exchange(outgoing: Outgoing, sender: Sender, relay?: Relay): Promise<Exchange> {
  const { run, signal, idempotencyKey, idempotent } = sender;
  const credential =
    sender.credential && originOf(sender.credential) === outgoing.url.origin ? sender.credential : undefined;
  let secret: Secret | undefined;
  let response: WireResponse;
  try {
    secret = credential && (await secretOf(credential, run, signal));
    const headers = signed(outgoing.headers, { ...sender, credential }, secret?.value);
    response = await transmit({
      ...outgoing,
      headers,
      signal,
      ownConnection: idempotencyKey !== undefined && !idempotent,
    });
  } catch (error) {
    return unanswered(error, signal);
  }
  const kept = Object.entries(response.headers).filter(([name]) =>
    name === 'content-length' ? outgoing.method === 'HEAD' : !HOP_BY_HOP.test(name) && name !== 'set-cookie',
  );
  const head = {
    status: response.status,
    headers: Object.fromEntries(kept.map(([name, value]) => [name, scrubText(value)])),
  };
  const vendorRequestId = head.headers[credential?.requestIdHeader?.toLowerCase() ?? ''] ?? requestIdOf(head.headers);
  const write = head.status < 300 ? relay?.(head) : undefined;
  let body: Buffer;
  try {
    body = await readBody(response, write);
  } catch (error) {
    // What was passed on cannot be taken back, and an answer that is too large will be so again.
    const final = write !== undefined || error instanceof RangeError;
    return { ...unanswered(new Unanswered(true, error), signal), final, vendorRequestId };
  }
  const answer = { ...head, body };
  const text = body.toString('utf8', 0, ERROR_BYTES);
  const placement = placeAnswer({ ...head, text }, Date.now());
  if (!placement) return { ending: 'succeeded', answer, vendorRequestId };
  const mayHaveExpired = head.status === 401 && secret?.discard();
  const why =
    placement.category === 'redirect' ? `a redirect to ${head.headers.location}, which is not followed.` : text;
  const message = `The vendor answered ${head.status}: ${why}`;
  return { ...placement, ...(mayHaveExpired && { ending: 'not-executed' }), message, answer, vendorRequestId };
}

export function idempotencyHeaderOf(credential: Credential | undefined): string {
  const { header = 'idempotency-key' } = credential?.idempotency || {};
  return header.toLowerCase();
}

/** The headers as they leave. Whatever the agent said of its own identity is gone. */
export function signed(given: HeaderMap, sender: Sender, secret: string | undefined): HeaderMap {
  const { credential, run, callId, idempotencyKey } = sender;
  const kept = Object.entries(given).filter(([name]) => !HOP_BY_HOP.test(name) && !ATTRIBUTION.test(name));
  const headers: HeaderMap = { 'user-agent': 'ledgerun', ...Object.fromEntries(kept) };
  const usual = credential && modelApiOf(credential) === 'anthropic' ? { header: 'x-api-key', prefix: '' } : 'bearer';
  const { idempotency = {}, auth = usual, attribution = true } = credential ?? {};
  if (idempotencyKey && idempotency)
    headers[idempotencyHeaderOf(credential)] = idempotency.quoted ? `"${idempotencyKey}"` : idempotencyKey;
  if (!credential || secret === undefined) return headers;

  if (/[^\x20-\x7e]/.test(secret) && auth !== 'basic')
    throw new NoSecret(`The secret of credential ${credential.name} must be one line of ASCII to go in a header.`);
  delete headers.authorization;
  if (typeof auth === 'object') headers[auth.header.toLowerCase()] = (auth.prefix ?? '') + secret;
  else
    headers.authorization = auth === 'basic' ? `Basic ${Buffer.from(secret).toString('base64')}` : `Bearer ${secret}`;
  if (!attribution) return headers;
  headers['x-execution-session'] = run.runId;
  if (callId) headers['x-action-call'] = callId;
  // A header passes through other people's logs. A reference that is more than a ticket's id stays at home.
  if (run.work && /^[\w#./-]{1,64}$/.test(run.work)) headers['x-work-reference'] = run.work;
  return headers;
}

async function readBody({ body }: WireResponse, write?: (piece: Buffer) => void): Promise<Buffer> {
  const scrub = scrubber();
  const pieces: Buffer[] = [];
  const keep = (piece: Buffer): void => {
    pieces.push(piece);
    if (piece.length > 0) write?.(piece);
  };
  let bytes = 0;
  for await (const piece of body as AsyncIterable<Buffer>) {
    bytes += piece.length;
    if (bytes > limits.resultBytes) throw new RangeError(`It is larger than ${limits.resultBytes} bytes.`);
    keep(scrub(piece));
  }
  keep(scrub(Buffer.alloc(0), true));
  return Buffer.concat(pieces);
}

export function unanswered(error: unknown, signal: AbortSignal): Placement & { message: string } {
  if (error instanceof NoSecret) return { ending: 'not-executed', category: 'no_secret', message: error.message };
  const { sent = false, cause = error } = error instanceof Unanswered ? error : {};
  const what = sent ? 'The request was sent, but no whole answer came' : 'The request was not sent';
  const message = [`${what}: ${messageOf(cause)}`, trustFix(cause)].filter(Boolean).join('. ');
  if ((cause as { code?: string }).code === 'UND_ERR_INVALID_ARG' && !sent)
    return { ending: 'rejected', category: 'invalid_request', message };
  const stopped = signal.reason?.name === 'TimeoutError' ? 'timeout' : 'aborted';
  const category = cause instanceof RangeError ? 'output_limit' : signal.aborted ? stopped : 'connection';
  return { ending: sent ? 'perhaps-executed' : 'not-executed', category, message };
}
