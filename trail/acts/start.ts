import { defaultBudget, withSettings } from '../../core/decisions/budget.js';
import { toMs } from '../../core/duration.js';
import { AGENT_WORKFLOW, type Launch } from '../../core/protocol.js';
import type { DataOf } from '../../core/schemas/events.js';
import type { RunState } from '../../core/state/run.js';
import type { Listed } from '../catalog.js';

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
  } satisfies Partial<DataOf<'run.started'>>;
}

export function inheritedFrom({ runId, data }: RunState['start']) {
  const { labels, subjects, purpose, workSuppliedBy } = data;
  return { labels, subjects, purpose, workSuppliedBy, ancestors: [runId, ...data.ancestors] };
}

export function launchOf({ id, hashes, start: { data } }: RunState): Launch {
  const input = {
    runId: id,
    at: { seq: 1, hash: hashes[0] as string },
    conversation: data.idleTimeoutMs !== null,
    external: data.process && (true as const),
  };
  return { workflow: data.workflow ?? AGENT_WORKFLOW, input };
}
