import type { Requirement } from '../../core/decisions/policy.js';
import type { DataOf, EventOf } from '../../core/schemas/events.js';
import type { Actor } from '../../core/schemas/fields.js';
import { newId } from '../ids.js';
import type { RunWriter } from '../journal/run-writer.js';
import { canonical, sha256 } from '../keys/crypto.js';
import { versionOf } from '../versions.js';

type Derived = 'approvalId' | 'digest' | 'scope' | 'expiresAt' | 'terms' | 'rule';

/** Appends a request, and returns its id. */
export function requestApproval(
  run: RunWriter,
  { scope, terms, rule, expiresInMs, shown }: Requirement,
  about: Omit<DataOf<'approval.requested'>, Derived>,
  args: Omit<EventOf<'approval.requested'>['content'], 'shown'>,
  actor: Actor,
): string {
  const expiresAt = new Date(run.now + expiresInMs).toISOString();
  const data = { ...about, approvalId: newId('apr'), scope, terms, rule: versionOf(rule), expiresAt };
  const content = { ...args, shown: run.store(shown) };
  run.append('approval.requested', { ...data, digest: approvalDigest(run, data, content) }, content, actor);
  return data.approvalId;
}

/** Binds the run, and all that an approver is shown. */
export function approvalDigest(run: RunWriter, data: object, content: object): string {
  return sha256(canonical({ runId: run.state.id, data, content }));
}
