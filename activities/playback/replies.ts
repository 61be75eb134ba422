import type { RunState } from '../../core/state/run.js';
import type { ContentReader } from '../../trail/content.js';
import type { Action } from '../gate/action.js';
import { citableIds, playbackOf } from './playback.js';

const ID = /\b(?:op|art|ret|src|chk|card)_\w{26}/g;

/** What makes a model call give its recorded reply, if its step has one. */
export async function playedReply(
  content: ContentReader,
  state: RunState,
  action: Action,
  step: string,
): Promise<Action | undefined> {
  const { replies, ids } = await playbackOf(content, state);
  if (!Object.hasOwn(replies, step)) return undefined;
  // The reply cites the old run's records, which this run has made again under other ids.
  const renamed = (id: string): string => {
    const [from, then = []] = Object.entries(ids).find(([, some]) => some.includes(id)) ?? [];
    const operation = [...state.operations.values()].find((one) => one.step === from);
    return (operation && citableIds(operation)[then.indexOf(id)]) ?? id;
  };
  const { flaw, ...reply } = replies[step] as (typeof replies)[string];
  const cost = { tokens: 0, nanoUsd: 0 };
  return {
    ...action,
    facts: { ...action.facts, played: 'recorded' },
    externalPrincipal: null,
    credentialKey: undefined,
    reserve: cost,
    send: async () => ({ ending: 'succeeded', json: JSON.stringify(reply).replace(ID, renamed), flaw, cost }),
  };
}
