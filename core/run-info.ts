import type { Agent } from './definitions/agent.js';
import type { RunInfo } from './definitions/tool.js';
import { sortedKeys } from './json.js';
import { depict } from './picture.js';
import type { EventOf } from './schemas/events.js';

export function infoOf(
  {
    runId,
    tenant,
    initiator,
    work,
    data,
  }: Pick<EventOf<'run.started'>, 'runId' | 'tenant' | 'initiator' | 'work' | 'data'>,
  context: unknown,
): RunInfo {
  return { runId, agent: data.agent, tenant, initiator, work: work ?? undefined, context, labels: { ...data.labels } };
}

/** A context as it is stored. Sub-agents and forks are launched with that, so the schema must leave it as it is. */
export async function contextFor(agent: Agent, given: unknown): Promise<{ value: unknown } | { problem: string }> {
  const { context: schema } = agent;
  if (!schema) return { value: given };
  const first = await depict(schema, given ?? {});
  if ('problem' in first) return first;
  const second = await depict(schema, first.picture);
  if ('picture' in second && JSON.stringify(second.picture, sortedKeys) === JSON.stringify(first.picture, sortedKeys))
    return { value: first.picture };
  return {
    problem:
      'Its schema changes or refuses its own result, with which sub-agents and forks are launched. Move that transform to where the value is used.',
  };
}
