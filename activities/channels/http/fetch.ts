import { lockedOut, type Refusal } from '../../../core/decisions/admission.js';
import { retraces, ruleOnNext, type Sent } from '../../../core/decisions/requests.js';
import { originOf } from '../../../core/definitions/credential.js';
import { isSafeMethod } from '../../../core/definitions/route.js';
import { type AnyTool, principalOf } from '../../../core/definitions/tool.js';
import { effectOf } from '../../../core/definitions/tool-rules.js';
import { idsOf } from '../../../core/ids.js';
import { limits } from '../../../core/limits.js';
import type { DataOf } from '../../../core/schemas/events.js';
import { callOf, type Request as Recorded } from '../../../core/state/run.js';
import { isLocked } from '../../../trail/acts/locks.js';
import { asUuid, newId } from '../../../trail/ids.js';
import { hmac, sha256 } from '../../../trail/keys/crypto.js';
import { agentOf } from '../../gate/passage.js';
import { scrubText } from '../../gate/scrub.js';
import { requestIdAsStored } from '../../gate/send.js';
import { findRoute } from '../proxy/routes.js';
import type { Scene } from '../scene.js';
import { type Exchange, exchange, idempotencyHeaderOf, type Outgoing } from './exchange.js';

/** Whose requests they are. A hook has no call, and is trusted to change nothing. */
export interface Owner {
  operationId: string;
  /** `earlier` are the requests of the operation's earlier calls. */
  call?: {
    earlier: Recorded[];
    callId: string;
    idempotencyKey: string;
    setVendorRequestId(id: string | undefined): void;
  };
  signal: AbortSignal;
}

const MAX_REDIRECTS = 5;
const UNSAFE: Refusal = {
  reason: 'unsafe_retry',
  message: 'An earlier write was perhaps executed, and this is not a safe repeat of it, so it is not sent.',
};

/** The `fetch` of one call. Each request passes a small gate of its own: check, record, send once, record. */
export class Requests {
  readonly sent: Sent[] = [];

  constructor(
    private readonly scene: Scene,
    private readonly tool: AnyTool,
    private readonly owner: Owner,
  ) {}

  readonly fetch: typeof fetch = async (input, init) => {
    const request = new Request(typeof input === 'string' ? new URL(input, this.tool.credential?.origin) : input, init);
    const { method } = request;
    const body = request.body ? Buffer.from(await request.arrayBuffer()) : undefined;
    const signal = AbortSignal.any([this.owner.signal, request.signal]);
    let outgoing: Outgoing = { url: new URL(request.url), method, headers: Object.fromEntries(request.headers), body };
    for (let redirects = 0; ; redirects++) {
      const end = await this.send(outgoing, signal);
      if (!end.answer) throw signal.reason ?? new TypeError((end as { message: string }).message);
      const { status, headers } = end.answer;
      const next = status >= 300 && status < 400 && headers.location && URL.parse(headers.location, outgoing.url.href);
      if (!next || !isSafeMethod(method) || request.redirect !== 'follow' || redirects === MAX_REDIRECTS) {
        const response = new Response([204, 205, 304].includes(status) ? null : end.answer.body, { status, headers });
        return Object.defineProperty(response, 'url', { value: outgoing.url.href });
      }
      outgoing = { url: next, method, headers: next.origin === outgoing.url.origin ? outgoing.headers : {} };
    }
  };

  private async send(outgoing: Outgoing, signal: AbortSignal): Promise<Exchange> {
    const { scene, tool, owner } = this;
    const { credential, idempotent = false } = tool;
    if (this.sent.length >= limits.requestsPerCall)
      throw new TypeError(`A call makes at most ${limits.requestsPerCall} requests.`);
    const { sent, envelope, allowed } = this.describe(outgoing);
    this.sent.push(sent);
    const url = scrubText(outgoing.url.href);
    const refusal = await this.admit(envelope, url, allowed).catch((error: Error) => {
      sent.end = { ending: 'not-executed', category: 'unexpected' };
      throw error;
    });
    if (refusal) {
      // An SDK that asks again and again must meet the same doubt each time.
      if (allowed) sent.end = { ending: 'rejected', category: 'permission_denied' };
      else this.sent.splice(this.sent.indexOf(sent), 1);
      throw new TypeError(refusal.message);
    }

    const startedAt = performance.now();
    const callId = owner.call?.callId;
    const end = await exchange(outgoing, {
      credential,
      run: scene.info,
      callId,
      idempotencyKey: sent.key,
      idempotent,
      signal,
    });
    const { answer, ...placed } = end;
    sent.end = placed;
    if (sent.isWrite || !this.sent.some(({ isWrite }) => isWrite)) owner.call?.setVendorRequestId(end.vendorRequestId);
    const data = {
      requestId: sent.requestId,
      ending: end.ending,
      status: answer?.status,
      durationMs: Math.round(performance.now() - startedAt),
      vendorRequestId: requestIdAsStored(end.vendorRequestId) ?? null,
    };
    // A slow store must not use up the call's time, which would put a write in doubt that has had its answer.
    void scene.trail.journal
      .write(scene.state.id, (run) => {
        if (run.state.requests.has(sent.requestId)) run.append('request.finished', data, {}, agentOf(run.state));
      })
      .catch(() => {});
    return end;
  }

  private describe({ url, method, headers, body }: Outgoing): {
    sent: Sent;
    envelope: DataOf<'request.prepared'>;
    allowed: boolean;
  } {
    const { tool, owner, scene } = this;
    const credential = tool.credential && originOf(tool.credential) === url.origin ? tool.credential : undefined;
    const keyed = (purpose: string, text: string): string => hmac(scene.run.keys.evidence.digest, purpose, text);
    const place = `${method} ${url.href}`;
    const found = credential && findRoute(credential, method, url.pathname);
    const effect = found?.route.effect ?? (isSafeMethod(method) ? 'read' : 'irreversible');
    const isWrite = Boolean(owner.call) && effectOf(tool) !== 'read' && effect !== 'read';
    const theirKey = headers[idempotencyHeaderOf(credential)];
    const next = { place, isWrite, theirKey, digest: keyed('request', `${place}\n${sha256(body ?? '')}`) };
    const { retries, inheritsDoubt, allowed: isSafe } = ruleOnNext(this.sent, next, tool.idempotent ?? false);

    // An SDK makes up a new key for each attempt of ours. This one is the same in all of them.
    const own = owner.call?.idempotencyKey ?? '';
    const before = new Set(this.sent.filter((one) => one.digest === next.digest).map(({ key }) => key)).size;
    const derived = theirKey?.includes(own)
      ? theirKey.replaceAll('"', '')
      : asUuid(keyed('request key', `${own}\n${next.digest}\n${before}`));
    const sent: Sent = {
      ...next,
      requestId: newId('rq'),
      inheritsDoubt,
      key: isWrite ? (retries?.key ?? derived) : undefined,
    };
    const allowed = isSafe && (!isWrite || retraces(owner.call?.earlier ?? [], this.sent, sent));
    if (retries && allowed) retries.retried = true;
    const envelope = {
      operationId: owner.operationId,
      callId: owner.call?.callId ?? null,
      requestId: sent.requestId,
      externalPrincipal: tool.credential && !credential ? null : principalOf(tool),
      target: {
        channel: 'http' as const,
        credential: credential?.name,
        host: credential && url.host,
        method,
        route: found?.route.path,
      },
      isWrite,
      digest: next.digest,
      retriesRequestId: retries?.requestId,
      idempotencyKey: sent.key,
      ids: idsOf(found?.route.ids, [], found?.params),
    };
    return { sent, envelope, allowed };
  }

  private admit(envelope: DataOf<'request.prepared'>, url: string, allowed: boolean): Promise<Refusal | undefined> {
    const { operationId, callId } = envelope;
    const credential = this.tool.credential?.name;
    return this.scene.trail.journal.write(this.scene.state.id, async (run, transaction) => {
      if (run.state.requests.has(envelope.requestId)) return undefined;
      const { end } = run.state;
      const call = callId === null ? undefined : callOf(run.state, { operationId, callId });
      let refusal = allowed ? undefined : UNSAFE;
      if (credential && (await isLocked(transaction.shared, credential))) refusal = lockedOut(credential);
      if (end || (callId && (!call || call.finished)))
        refusal = {
          reason: end?.status === 'revoked' ? 'revoked' : 'ended',
          message: 'The call is over, so the request was not sent.',
        };
      const content = { url: run.store(url, envelope.isWrite ? 'evidence' : 'transcript') };
      const { idempotencyKey: _key, ids: _ids, ...asked } = envelope;
      if (refusal) run.append('request.denied', { ...asked, reason: refusal.reason }, content, agentOf(run.state));
      else run.append('request.prepared', envelope, content, agentOf(run.state));
      return refusal;
    });
  }
}
