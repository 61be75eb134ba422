import type { JournalEvent } from '../schemas/events.js';
import { type Asks, callOf, isResolved, type Operation, type Request, type RunState } from './run.js';

/** The part of the fold that concerns `ctx.fetch`, MCP servers and launched processes. */
export function applyToGateway(run: RunState, event: JournalEvent): void {
  switch (event.type) {
    case 'request.prepared': {
      const { operationId, callId, requestId } = event.data;
      const request = { prepared: event.data, startedAt: run.updatedAt };
      const call = callId ? callOf(run, { operationId, callId }) : undefined;
      run.requests.set(requestId, request);
      if (call) call.requests = [...(call.requests ?? []), request];
      break;
    }
    case 'request.finished':
      (run.requests.get(event.data.requestId) as Request).finished = event.data;
      break;
    case 'tools.listed':
      run.listed.set(event.data.server, new Set(event.data.tools));
      break;
    case 'process.exited':
      run.exit = event.data;
      break;
    default:
      if (run.start.data.process && 'operationId' in event.data) applyToAsks(run, event, event.data.operationId);
  }
}

function applyToAsks(run: RunState, event: JournalEvent, operationId = ''): void {
  const operation = run.operations.get(operationId);
  if (!operation?.ask) return;
  const { digest, occurrence } = operation.ask;
  const asks: Asks = run.asks.get(digest) ?? { last: 0, open: new Set<Operation>(), byKey: new Map() };
  run.asks.set(digest, asks);
  asks.last = Math.max(asks.last, occurrence);
  if (operation.seq === event.seq) asks.open.add(operation);
  run.lastAskStep = Math.max(run.lastAskStep ?? 0, Number(operation.step));
  const isRead = operation.effect === 'read';
  const isDelivery = event.type === 'operation.delivered';
  const key = isDelivery ? event.data.key : operation.ask.key;
  if (key && !isRead) asks.byKey.set(key, operation);
  if ((isDelivery || isRead || operation.denial === 'cancelled') && isResolved(operation)) asks.open.delete(operation);
}
