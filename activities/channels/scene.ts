import type { CallProgress, Look, RunInfo } from '../../core/definitions/tool.js';
import { LedgerunError } from '../../core/errors.js';
import type { HeaderMap } from '../../core/http/status.js';
import { infoOf } from '../../core/run-info.js';
import type { RunState } from '../../core/state/run.js';
import type { Catalog, Listed } from '../../trail/catalog.js';
import type { ContentReader, ContentStore } from '../../trail/content.js';
import type { Run } from '../../trail/journal/run-cache.js';
import type { Trail } from '../../trail/trail.js';
import type { Toolbox } from '../toolbox.js';
import type { Relay } from './http/exchange.js';

/** What a channel needs to know of the run that it works for. */
export interface Scene extends Listed {
  trail: Trail;
  catalog: Catalog;
  run: Run;
  state: RunState;
  content: ContentStore;
  info: RunInfo;
  toolbox: Toolbox;
  privatePaths: Look['privatePaths'];
  listener?: Listener;
}

/** A run and its content, which may be a recording's. */
export interface Source {
  state: RunState;
  content: ContentReader;
}

/** A launched process that waits for its call. */
export interface Listener {
  /** Aborts when it stops waiting. */
  left: AbortSignal;
  relay?: Relay;
  onWait?(message: string): void;
  onProgress?(progress: CallProgress): void;
  /** Sent along, and no part of what the request is. */
  headers?: HeaderMap;
}

/** What every scene of this process has. */
export type Stage = Pick<Scene, 'trail' | 'catalog' | 'toolbox' | 'privatePaths'>;

export async function sceneOf({ trail, catalog, toolbox, privatePaths }: Stage, run: Run): Promise<Scene> {
  const { state } = run;
  const { data, content: refs } = state.start;
  const listed = catalog.agents.get(data.agent);
  if (!listed) {
    throw new LedgerunError(
      'setup',
      `This worker has no agent "${data.agent}". Put it back in the config, or revoke the run.`,
    );
  }
  const info = infoOf(state.start, await trail.content.readOptional(state.id, refs.context));
  return { trail, catalog, toolbox, privatePaths, run, state, content: trail.content, info, ...listed };
}
