import type { Actor } from '../schemas/events.js';
import type { RunSummary } from '../schemas/views.js';
import { type RunState, statusOf, waitingFor } from './run.js';

/** A run at a glance, before its initiator is given a name. */
export type Summary = Omit<RunSummary, 'initiator'> & { initiator: Actor };

export function summarize(run: RunState): Summary {
  const { tenant, work, actor, time, data } = run.start;
  return {
    id: run.id,
    agent: data.agent,
    tenant,
    status: statusOf(run),
    waitingFor: waitingFor(run),
    initiator: actor,
    work,
    labels: data.labels,
    purpose: data.purpose,
    startedAt: time,
    endedAt: run.end?.event.time ?? null,
    budget: run.budget,
    usage: { ...run.usage },
    unsettled: [...run.unresolved].filter(({ status }) => status === 'unknown').map(({ operationId }) => operationId),
    contradicted: [...run.contradicted],
    seq: run.hashes.length,
  };
}
