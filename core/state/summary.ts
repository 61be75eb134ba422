import type { Actor } from '../schemas/fields.js';
import type { RunSummary } from '../schemas/views.js';
import { type RunState, statusOf, waitsOf } from './run.js';

/** A run at a glance, before its initiator is given a name. */
export type Summary = Omit<RunSummary, 'initiator'> & { initiator: Actor };

export function summarize(run: RunState): Summary {
  const { tenant, work, actor, time, data } = run.start;
  return {
    id: run.id,
    agent: data.agent,
    tenant,
    status: statusOf(run),
    ...waitsOf(run),
    parentId: data.ancestors[0] ?? null,
    playback: data.playback ?? null,
    initiator: actor,
    work,
    labels: data.labels,
    purpose: data.purpose,
    startedAt: time,
    endedAt: run.end?.event.time ?? null,
    budget: inDollars(run.budget),
    usage: inDollars(run.usage),
    unsettled: [...run.unresolved].filter(({ status }) => status === 'unknown').map(({ operationId }) => operationId),
    contradicted: [...run.contradicted],
    seq: run.hashes.length,
  };
}

/** For people and their programs. Every sum is made before this, in integers. */
export function inDollars<T extends { nanoUsd?: number }>({
  nanoUsd,
  ...rest
}: T): Omit<T, 'nanoUsd'> & { usd: T['nanoUsd'] } {
  return { ...rest, usd: nanoUsd && nanoUsd / 1e9 };
}
