import { defaultBudget, withSettings } from '../../core/decisions/budget.js';
import { criteriaOf, type Task } from '../../core/definitions/evidence.js';
import { toMs } from '../../core/duration.js';
import { AGENT_WORKFLOW, type Launch } from '../../core/protocol.js';
import type { DataOf } from '../../core/schemas/events.js';
import type { RunState } from '../../core/state/run.js';
import type { Listed } from '../catalog.js';
import { nameDigest, type TenantDigest } from '../keys/tenant-keys.js';

const DEFAULT_IDLE_TIMEOUT = '24h';

/** The part of a run's first event that its agent's definition fixes. */
export function definedBy({ agent, versions, tools }: Listed) {
  return {
    agent: agent.name,
    workflow: agent.workflow,
    versions,
    tools,
    budget: withSettings(defaultBudget, agent.budget),
    idleTimeoutMs: agent.conversation ? toMs(agent.idleTimeout ?? DEFAULT_IDLE_TIMEOUT) : null,
    stream: agent.stream ?? false,
    claims: agent.claims || undefined,
    critical: agent.critical || undefined,
  } satisfies Partial<DataOf<'run.started'>>;
}

export function inheritedFrom({ runId, data }: RunState['start']) {
  const { labels, subjects, purpose, workSuppliedBy, traceparent } = data;
  return { traceparent, labels, subjects, purpose, workSuppliedBy, ancestors: [runId, ...data.ancestors] };
}

export function plannedTasks(digest: TenantDigest, tasks: Task[] | undefined): DataOf<'run.started'>['tasks'] {
  return tasks?.map((task) => ({
    name: task.name,
    criteria: criteriaOf(task).map(({ kind, name }) => ({
      kind,
      name: kind === 'signoff' ? name : nameDigest(digest, name),
    })),
  }));
}

export function launchOf({ id, hashes, start: { data } }: RunState): Launch {
  const input = {
    runId: id,
    at: { seq: 1, hash: hashes[0] as string },
    conversation: data.idleTimeoutMs !== null,
    external: data.process && (true as const),
    undo: data.undoes ? (true as const) : undefined,
  };
  return { workflow: data.workflow ?? AGENT_WORKFLOW, input };
}
