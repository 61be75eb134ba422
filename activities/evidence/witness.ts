import { singleRequest } from '../../core/decisions/classify.js';
import { wayBackOf } from '../../core/decisions/policy.js';
import type { AnyTool, Look, Mutation } from '../../core/definitions/tool.js';
import { isToolError, messageOf } from '../../core/errors.js';
import { inDoubt, type Operation } from '../../core/state/run.js';
import { nameDigest, type TenantDigest } from '../../trail/keys/tenant-keys.js';
import { failure } from '../channels/function.js';
import type { Scene } from '../channels/scene.js';
import type { Action, CallContext, CallResult, Send } from '../gate/action.js';
import { Notebook, stateDigest } from './notebook.js';
import { diffOf, type State, stateOf } from './states.js';

export type Witnessed = (context: CallContext, notebook: Notebook) => Promise<CallResult>;

interface Subject {
  scene: Scene;
  tool: AnyTool;
  args: unknown;
  known: Operation | undefined;
  digest: TenantDigest;
  look(context: Pick<CallContext, 'operationId' | 'signal'>): Look;
}

const CHANGED: CallResult = {
  ending: 'not-executed',
  category: 'target_changed',
  message: 'The target is not as the approver saw it.',
};

/** Puts the runtime's own eyes around a call: it looks at the target before and after, and keeps what the tool records. */
export function witness(subject: Subject, call: Witnessed): Pick<Action, 'send' | 'preview' | 'mutates'> {
  const { scene, tool, args, digest } = subject;
  const target = tool.mutation?.target(args, scene.info);
  if (tool.mutation && (typeof target !== 'string' || !target)) throw new Error('Its mutation has no target.');
  const send: Send = async (context) => {
    const notebook = new Notebook(digest, () => wayBackOf(tool, args, scene.info));
    const result = await observed(subject, target, context, notebook, call);
    if (notebook.problem)
      Object.assign(result, { unseen: [...(result.unseen ?? []), 'bad_record'], problem: notebook.problem });
    return Object.assign(result, { drafts: notebook.drafts });
  };
  return {
    send,
    mutates: target && nameDigest(digest, target),
    preview:
      tool.preview || target ? (operationId, signal) => preview(subject, target, { operationId, signal }) : undefined,
  };
}

/** What the approver sees, and a digest of what that rests on. */
async function preview(
  subject: Subject,
  target: string | undefined,
  context: Pick<CallContext, 'operationId' | 'signal'>,
): Promise<{ value: unknown; seen: string }> {
  const { tool, args, digest, look } = subject;
  const states = target ? await statesOf(tool.mutation as Mutation, args, look(context)) : undefined;
  const value = tool.preview ? await tool.preview(args, look(context)) : shown(target as string, states as States);
  return { value, seen: target ? seenOf(digest, target, states?.before) : seenOf(digest, '', stateOf(value ?? null)) };
}

interface States {
  before: State;
  intended: State | undefined;
}

async function statesOf(mutation: Mutation, args: unknown, look: Look): Promise<States> {
  const value = (await mutation.observe(args, look)) ?? null;
  return { before: stateOf(value) as State, intended: stateOf(mutation.intended?.(args, value)) };
}

function shown(target: string, { before, intended }: States): string {
  const now = before.sha256 ? `${before.bytes.length} bytes, sha256 ${before.sha256.slice(0, 12)}` : 'does not exist';
  const next = intended?.sha256 === null ? ', and will be removed' : '';
  return [`${target}: ${now}${next}`, diffOf(before, intended)].filter(Boolean).join('\n');
}

function seenOf(digest: TenantDigest, target: string, state: State | undefined): string {
  return digest('seen', `${target}\n${stateDigest(digest, state)}`).slice(0, 32);
}

/** Whether the target is as the write means to leave it or, if the tool does not say, as an earlier attempt left it. */
function isOwnDoing(digest: TenantDigest, { records = [] }: Operation, { before, intended }: States): boolean {
  const left = records.flatMap(({ type, data }) => (type === 'mutation.recorded' ? [data.intended ?? data.after] : []));
  return [stateDigest(digest, intended), ...left].includes(stateDigest(digest, before));
}

async function observed(
  subject: Subject,
  target: string | undefined,
  context: CallContext,
  notebook: Notebook,
  call: Witnessed,
): Promise<CallResult> {
  const { tool, args, known, digest, look } = subject;
  const request = known?.approval?.request;
  // An earlier attempt that was perhaps executed may itself be what changed the target. A preview cannot tell.
  const doubted = known && inDoubt(known) ? known : undefined;
  const approved =
    request?.type === 'approval.requested' && request.data.scope === 'call' && (target || !doubted)
      ? request.data.seen
      : undefined;
  if (!target && !approved) return call(context, notebook);
  let states: States | undefined;
  try {
    context.signal.throwIfAborted();
    states = target ? await statesOf(tool.mutation as Mutation, args, look(context)) : undefined;
    const seen = target
      ? seenOf(digest, target, states?.before)
      : tool.preview && (await preview(subject, target, context)).seen;
    if (approved && seen !== approved && !(doubted && isOwnDoing(digest, doubted, states as States)))
      return { ...CHANGED };
    context.signal.throwIfAborted();
  } catch (error) {
    const result = failure(
      error,
      isToolError(error) ? singleRequest(error) : { ending: 'not-executed', category: 'unexpected' },
      context.signal,
    );
    return isToolError(error)
      ? result
      : Object.assign(result, { message: `The target could not be observed: ${messageOf(error)}` });
  }
  const result = await call(context, notebook);
  if (!target || !states) return result;
  const after = await (async () => stateOf((await tool.mutation?.observe(args, look(context))) ?? null))().catch(
    () => undefined,
  );
  const hadNoEffect =
    (result.ending === 'rejected' || result.ending === 'not-executed') &&
    (after ?? states.before).sha256 === states.before.sha256;
  if (!hadNoEffect) notebook.mutation(target, states.before, states.intended, after);
  return result;
}
