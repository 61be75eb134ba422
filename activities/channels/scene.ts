import type { RunInfo } from '../../core/definitions/tool.js';
import type { RunState } from '../../core/state/run.js';
import type { Listed } from '../../trail/catalog.js';
import type { ContentStore } from '../../trail/content.js';

/** What a channel needs to know of the run that it works for. */
export interface Scene extends Listed {
  state: RunState;
  content: ContentStore;
  info: RunInfo;
}

export async function sceneOf(state: RunState, listed: Listed, content: ContentStore): Promise<Scene> {
  const { runId, tenant, initiator, work, data, content: refs } = state.start;
  const context = await content.readOptional(runId, refs.context);
  const info = {
    runId,
    agent: data.agent,
    tenant,
    initiator,
    work: work ?? undefined,
    context,
    labels: { ...data.labels },
  };
  return { ...listed, state, content, info };
}
