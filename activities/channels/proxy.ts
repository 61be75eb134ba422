import { costAtMost, costOf } from '../../core/decisions/cost.js';
import { type Credential, modelApiOf, originOf } from '../../core/definitions/credential.js';
import type { AnyTool } from '../../core/definitions/tool.js';
import { effectOf } from '../../core/definitions/tool-rules.js';
import type { HeaderMap } from '../../core/http/status.js';
import type { Action, CallContext, CallResult } from '../gate/action.js';
import { type Exchange, exchange, type Relay } from './http/exchange.js';
import { senderOf } from './http.js';
import { tariffOf } from './model/prices.js';
import { askingForUsage, boundOf, modelOf, usageIn, withoutUsage } from './proxy/model.js';
import { type Body, bytesOf, type ParsedRequest, toBody } from './proxy/request.js';
import { isModelCall } from './proxy/routes.js';
import type { Scene } from './scene.js';

/** The vendor's answer, as it is stored for a process that asks again. */
export interface StoredAnswer extends Body {
  status: number;
  headers: HeaderMap;
}

const FREE = { tokens: 0, nanoUsd: 0 };

/** A launched process's HTTP request, passed on as it is. Throws if it is a model call that names no model. */
export function proxyCall(scene: Scene, tool: AnyTool, request: ParsedRequest, { facts }: Action): Partial<Action> {
  const credential = tool.credential as Credential;
  const { raw } = request;
  const pass = (context: CallContext, body = bytesOf(raw), relay = scene.listener?.relay): Promise<Exchange> => {
    const headers = { ...scene.listener?.headers, ...raw.headers };
    const url = new URL(originOf(credential) + raw.path);
    return exchange({ url, method: raw.method, headers, body }, senderOf(tool, scene.info, context), relay);
  };
  const api = isModelCall(credential, request.method, request.path) ? modelApiOf(credential) : undefined;
  if (!api) return { send: async (context) => resultOf(tool, await pass(context)) };

  const modelId = modelOf(request);
  if (!modelId) throw new Error('A model call must be JSON that names its `model`, and not compressed.');
  const bound = boundOf(request);
  const tariff = tariffOf(scene.catalog.config, { provider: api, modelId });
  const asking = askingForUsage(request);
  const relay: Relay = (head) => {
    const write = scene.listener?.relay?.(head);
    return write && asking ? withoutUsage(write) : write;
  };
  return {
    facts: { ...facts, kind: 'model', name: modelId },
    reserve: costAtMost(bound, tariff).cost,
    async send(context) {
      const end = await pass(context, asking, relay);
      const usage = end.ending === 'succeeded' ? usageIn(api, end.answer) : undefined;
      if (usage) return { ...resultOf(tool, end), usage, ...costOf(usage, tariff) };
      if (end.ending === 'not-executed' || end.ending === 'rejected') return { ...resultOf(tool, end), cost: FREE };
      // An error status comes with no output. Without one, all of it may have been generated.
      return {
        ...resultOf(tool, end),
        ...costAtMost('status' in end && end.status ? { ...bound, outputTokens: 0 } : bound, tariff),
      };
    },
  };
}

function resultOf(tool: AnyTool, { answer, ...end }: Exchange): CallResult {
  const json = answer && JSON.stringify({ status: answer.status, headers: answer.headers, ...toBody(answer.body) });
  const isAnswered = end.ending === 'succeeded' || (end.category === 'redirect' && effectOf(tool) === 'read');
  return isAnswered
    ? { ending: 'succeeded', json: json as string, vendorRequestId: end.vendorRequestId }
    : { ...end, json };
}
