// The attributes follow OpenTelemetry's GenAI conventions 1.41. docs/telemetry.md lists ours.
import { gapsOf } from '../../core/evidence/gaps.js';
import type { JournalEvent } from '../../core/schemas/events.js';
import { approvalEndedBy } from '../../core/state/figures.js';
import { callOf, type RunState, rootOf } from '../../core/state/run.js';
import { sha256 } from '../../trail/keys/crypto.js';

type Attributes = Record<string, string | number | boolean | null | undefined>;

interface Draft {
  /** The journal's id that the span's derives from. */
  id: string;
  /** Default: the run's span. */
  parent?: string;
  name: string;
  start?: number;
  isClient?: boolean;
  error?: string;
  attributes: Attributes;
}

const [INTERNAL, CLIENT, OK, ERROR] = [1, 3, 1, 2];
const spanId = (id: string): string => sha256(id).slice(0, 16);
const nanoseconds = (ms: number): string => `${ms}000000`;

/** The span that an event ends, in OTLP's JSON. It is the same whenever, and by whomever, it is made. */
export function spansOf(run: RunState, event: JournalEvent): object[] {
  const draft = draftOf(run, event);
  if (!draft) return [];
  const { id, name, isClient, error } = draft;
  const { traceparent, ancestors } = run.start.data;
  const [, traceId = sha256(rootOf(run)).slice(0, 32), launcher] = traceparent?.split('-') ?? [];
  const above = id === run.id ? ancestors[0] : (draft.parent ?? run.id);
  const end = Date.parse(event.time);
  const attributes = {
    ...draft.attributes,
    'error.type': error,
    'ledgerun.schema': 1,
    'ledgerun.tenant': event.tenant,
    'ledgerun.run.id': run.id,
    'ledgerun.event.seq': event.seq,
  };
  return [
    {
      ...{
        traceId,
        spanId: spanId(id),
        parentSpanId: above ? spanId(above) : launcher,
        name,
        kind: isClient ? CLIENT : INTERNAL,
      },
      ...{ startTimeUnixNano: nanoseconds(draft.start ?? end), endTimeUnixNano: nanoseconds(end) },
      attributes: keyValues(attributes),
      status: { code: error ? ERROR : OK },
    },
  ];
}

export function keyValues(attributes: Attributes): object[] {
  return Object.entries(attributes).flatMap(([key, value]) => {
    if (value === undefined || value === null) return [];
    const type = typeof value === 'string' ? 'stringValue' : typeof value === 'boolean' ? 'boolValue' : 'intValue';
    return [{ key, value: { [type]: value } }];
  });
}

function draftOf(run: RunState, event: JournalEvent): Draft | undefined {
  const own = `${run.id} ${event.seq}`;
  switch (event.type) {
    case 'call.finished':
      return callDraft(run, event);
    case 'call.denied': {
      const { name, reason, operationId } = event.data;
      return { id: own, name: `refuse ${name}`, error: reason, attributes: { 'ledgerun.operation.id': operationId } };
    }
    case 'retrieval.recorded': {
      const { id, callId, documents } = event.data;
      const attributes = {
        'gen_ai.operation.name': 'retrieval',
        'ledgerun.record.id': id,
        'ledgerun.documents': documents.length,
      };
      return { id, parent: callId, name: 'retrieval', start: callOf(run, event.data)?.startedAt, attributes };
    }
    case 'note.made':
      return event.data.kind === 'plan'
        ? { id: own, parent: event.data.callId, name: 'plan', attributes: { 'ledgerun.record.id': event.data.id } }
        : undefined;
    case 'operation.settled':
      return {
        id: own,
        name: 'settle',
        attributes: { 'ledgerun.operation.id': event.data.operationId, 'ledgerun.outcome': event.data.outcome },
      };
    case 'evaluation.recorded': {
      const { criterion, passed, version, by } = event.data;
      const attributes = {
        'gen_ai.evaluation.name': criterion,
        'gen_ai.evaluation.score.label': passed ? 'pass' : 'fail',
        'ledgerun.criterion.version': version,
        'ledgerun.judged_by': by,
      };
      return { id: own, name: `evaluate ${criterion}`, attributes };
    }
    default:
      return event.seq === run.end?.event.seq ? runDraft(run) : approvalDraft(run, event);
  }
}

function callDraft(run: RunState, { data }: JournalEvent & { type: 'call.finished' }): Draft | undefined {
  const call = callOf(run, data);
  if (!call) return undefined;
  const { kind, name, operationId, callId, attempt, retriesCallId, externalPrincipal, approvalId, played, versions } =
    call.prepared;
  const { outcome, usage, cost, error } = data;
  const isModel = kind === 'model';
  const ofKind: Attributes = isModel
    ? {
        'gen_ai.provider.name': versions.model?.split(/[./]/)[0] ?? externalPrincipal,
        'gen_ai.request.model': name,
        'gen_ai.conversation.id': run.id,
        'gen_ai.usage.input_tokens': usage?.inputTokens,
        'gen_ai.usage.output_tokens': usage?.outputTokens,
        'gen_ai.usage.cache_read.input_tokens': usage?.cacheReadTokens,
        'gen_ai.usage.cache_creation.input_tokens': usage?.cacheWriteTokens,
      }
    : { 'gen_ai.tool.name': name, 'gen_ai.tool.call.id': operationId };
  const operation = isModel ? 'chat' : 'execute_tool';
  const attributes = {
    ...{
      'gen_ai.operation.name': operation,
      ...ofKind,
      'ledgerun.operation.id': operationId,
      'ledgerun.call.id': callId,
      'ledgerun.attempt': attempt,
      'ledgerun.retries': retriesCallId,
    },
    ...{
      'ledgerun.outcome': outcome,
      'ledgerun.account': externalPrincipal,
      'ledgerun.approval.id': approvalId,
      'ledgerun.played': played,
      'ledgerun.nano_usd': cost.nanoUsd,
      'ledgerun.unpriced': cost.nanoUsd === null,
    },
  };
  return {
    id: callId,
    name: `${operation} ${name}`,
    start: call.startedAt,
    isClient: isModel,
    error: outcome === 'succeeded' ? undefined : (error?.category ?? outcome),
    attributes,
  };
}

function approvalDraft(run: RunState, event: JournalEvent): Draft | undefined {
  const { request } = approvalEndedBy(run, event) ?? {};
  if (!request) return undefined;
  const { approvalId, name } = request.data;
  const outcome = event.type.slice('approval.'.length);
  return {
    id: approvalId,
    name: `approval ${name}`,
    start: Date.parse(request.time),
    error: outcome === 'approved' ? undefined : outcome,
    attributes: { 'ledgerun.approval.id': approvalId, 'ledgerun.outcome': outcome },
  };
}

function runDraft(run: RunState): Draft {
  const { start, end, usage } = run;
  const { agent, versions } = start.data;
  const attributes = {
    ...{
      'gen_ai.operation.name': 'invoke_agent',
      'gen_ai.provider.name': versions.model?.split(/[./]/)[0],
      'gen_ai.agent.name': agent,
      'gen_ai.agent.version': versions.agent,
      'gen_ai.conversation.id': run.id,
    },
    ...{
      'gen_ai.usage.input_tokens': usage.inputTokens,
      'gen_ai.usage.output_tokens': usage.outputTokens,
      'ledgerun.outcome': end?.status,
      'ledgerun.gaps': gapsOf(run).length,
      'ledgerun.work': start.work,
    },
  };
  return {
    id: run.id,
    name: `invoke_agent ${agent}`,
    start: Date.parse(start.time),
    error: end?.status === 'completed' ? undefined : end?.status,
    attributes,
  };
}
