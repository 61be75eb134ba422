import { type Arguments, asRecorded } from '../../core/arguments.js';
import type { AnyTool, RunInfo } from '../../core/definitions/tool.js';
import type { Scene } from '../channels/scene.js';
import type { Action } from '../gate/action.js';
import { amongRecorded } from './generated.js';
import { keyOf, type Playback, playbackOf, SIMULATED, UNKNOWN_OUTCOME } from './playback.js';

type Recorded = Playback['calls'][number];

/**
 * A fork is no part of the original's tree, so the gate does not see that a write repeats one of that run's.
 * Such a write gets an approval of its own, whatever its rule's scope, and the request says why.
 */
export async function warningOfRepeat(
  { content, state, info }: Scene,
  tool: AnyTool,
  action: Action,
  now: Arguments,
): Promise<Action> {
  const single = action.ifDuplicate;
  if (!action.write || !single) return action;
  const { calls, above = [] } = await playbackOf(content, state);
  const writes = [...calls, ...above].filter(
    ({ name, error, result, contradicted }) =>
      name === tool.name && result !== SIMULATED && (error === undefined || error === UNKNOWN_OUTCOME || contradicted),
  );
  const wanted = keyOf({
    name: tool.name,
    args: await amongRecorded(
      tool,
      now,
      writes.map(({ args }) => args),
    ),
  });
  const same = writes.filter((one) => keyOf(one) === wanted);
  const found = same.length > 0 ? same : withSameKey(writes, tool, now, info);
  if (found.length === 0) return action;
  const made = found.some(({ error, replaced, contradicted }) => error === undefined && !replaced && !contradicted)
    ? 'has made'
    : 'may have made';
  const what = same.length > 0 ? 'this write' : 'a write with this key and other arguments';
  const summary = `Possible duplicate: the original run ${made} ${what}. ${single.shown.summary}`;
  const requirement = { ...single, shown: { ...single.shown, summary } };
  return { ...action, requirement, ifDuplicate: requirement };
}

function withSameKey(writes: Recorded[], tool: AnyTool, now: Arguments, run: RunInfo): Recorded[] {
  if (!tool.key) return [];
  const keyIn = (given: unknown): string | undefined => {
    try {
      return String(tool.key?.(given, run));
    } catch {
      // Today's hook need not fit arguments that an earlier version took.
      return undefined;
    }
  };
  const key = keyIn(now.args);
  return writes.filter(({ args }) => keyIn(asRecorded(now, JSON.stringify(args))?.args ?? args) === key);
}
