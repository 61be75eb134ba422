import type { JournalEvent } from '../../core/schemas/events.js';
import { type Call, callOf, type Request, type RunState } from '../../core/state/run.js';
import { withoutPrefix } from '../ids.js';
import type { Tables } from '../store/tables.js';

/** Makes each call findable by every id that a vendor may know it by. */
export function callRows(events: { event: JournalEvent; run: RunState }[]): {
  calls: Tables['calls'][];
  resources: Tables['resources'][];
} {
  const calls = new Map<string, Tables['calls']>();
  const resources = new Map<string, Tables['resources']>();
  for (const { event, run } of events) {
    const sent = changedBy(run, event);
    if (!sent) continue;
    const { prepared, finished, late } = sent as Call & Request;
    const id = withoutPrefix(prepared.requestId ?? prepared.callId);
    calls.set(id, {
      id,
      tenant: event.tenant,
      run_id: run.id,
      operation_id: prepared.operationId,
      principal: prepared.externalPrincipal,
      idempotency_key: prepared.effect === 'read' ? null : (prepared.idempotencyKey ?? null),
      vendor_request_id: late?.vendorRequestId ?? finished?.vendorRequestId ?? null,
    });
    for (const resource of Object.values(('ids' in event.data && event.data.ids) || {}))
      resources.set(`${id} ${resource}`, { id: `${id} ${resource}`, resource, call_id: id });
  }
  return { calls: [...calls.values()], resources: [...resources.values()] };
}

function changedBy(run: RunState, event: JournalEvent): Call | Request | undefined {
  switch (event.type) {
    case 'call.prepared':
      return callOf(run, event.data);
    case 'call.finished':
    case 'call.late':
      return event.data.vendorRequestId || event.data.ids ? callOf(run, event.data) : undefined;
    case 'request.prepared':
    case 'request.finished':
      return run.requests.get(event.data.requestId);
    default:
      return undefined;
  }
}
