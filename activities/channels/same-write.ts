import { type Arguments, asMeant, isAsGiven } from '../../core/arguments.js';
import type { AnyTool } from '../../core/definitions/tool.js';
import { rootOf } from '../../core/state/run.js';
import { digestOfValue, type TenantDigest } from '../../trail/keys/tenant-keys.js';
import type { Action } from '../gate/action.js';
import { ParsedRequest } from './proxy/request.js';
import type { Scene } from './scene.js';

/** No tool of a user's can have such a name. */
export const undoName = (tool: string): string => `(undo) ${tool}`;

/** The fingerprints by which the gate tells that another write is this one again. */
export function sameWrite(
  { info, state }: Scene,
  tool: AnyTool,
  checked: Arguments,
  argsDigest: string,
  digest: TenantDigest,
): Pick<Action, 'write' | 'undoOf'> {
  const { args } = checked;
  const key = tool.key?.(args, info);
  if (tool.key && !['string', 'number'].includes(typeof key)) throw new Error('Its `key` must be text or a number.');
  // A header that differs, such as a nonce, does not make another write.
  const what =
    args instanceof ParsedRequest
      ? digestOfValue(digest, 'request', [args.method, args.path, args.query, args.body ?? args.raw.body])
      : argsDigest;
  // Children inherit their work reference, so that scope holds the whole tree.
  const work = info.work ?? null;
  const scope = [work, work || state.start.data.undoes ? null : rootOf(state), tool.name];
  return {
    write: {
      fingerprint: digestOfValue(digest, 'write', [...scope, tool.key ? String(key) : what]),
      // A schema that generates a value, such as a random id, would make each repeat look new.
      asGiven:
        tool.key || isAsGiven(checked) ? undefined : digestOfValue(digest, 'given', [...scope, asMeant(tool, checked)]),
      context: tool.key && info.context !== undefined ? digestOfValue(digest, 'context', info.context) : undefined,
      keyed: Boolean(tool.key),
      repeatable: tool.repeatable ?? false,
    },
    undoOf:
      tool.undo && ((operationId) => digestOfValue(digest, 'write', [work, null, undoName(tool.name), operationId])),
  };
}
