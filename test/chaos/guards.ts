import { cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { root } from '../support/processes.js';

/** Guards whose loss a check must notice, as edits of the built package, with the faults that show that soonest. */
export const GUARDS = {
  retry: {
    check: 'no second effect',
    broken: 'a write in doubt is retried without a key',
    faults: ['kill a worker'],
    edits: [['core/decisions/outcome.js', '!doubt || call.prepared.idempotent', 'true']],
  },
  journal: {
    check: 'no unrecorded request',
    broken: 'a call leaves although its envelope was not committed',
    faults: ['refuse journal writes'],
    edits: [['activities/gate.js', 'throw error;', "return { kind: 'send' };"]],
  },
  approval: {
    check: 'no call without its approval',
    broken: 'one vote is a quorum',
    faults: ['kill a server'],
    edits: [['core/state/fold-approval.js', 'approval.votes.length >= quorumOf(approval)', 'true']],
  },
  revoke: {
    check: 'no call admitted after a revoke',
    broken: 'the gate admits the calls of a run that has ended, and no signal stops it',
    faults: ['kill a server'],
    edits: [
      ['core/decisions/admission.js', 'if (run.end) {', 'if (false) {'],
      ['core/decisions/admission.js', 'if (run.end)\n', 'if (false)\n'],
      ['trail/acts/revoke.js', "via === 'api' || via === 'parent'", 'false'],
    ],
  },
  budget: {
    check: 'no budget overrun',
    broken: 'open calls hold no money',
    faults: ['kill a server'],
    edits: [['core/decisions/budget.js', '? meter.heldNanoUsd :', '? 0 :']],
  },
  steps: {
    check: 'no budget overrun',
    broken: 'an operation needs no step',
    faults: ['kill a server'],
    edits: [['core/decisions/admission.js', 'steps: owner === TENANT ? 0 : Number(!operation)', 'steps: 0']],
  },
  tokens: {
    check: 'no budget overrun',
    broken: 'open model calls hold no tokens',
    faults: ['kill a server'],
    edits: [['core/decisions/budget.js', '? meter.heldTokens :', '? 0 :']],
  },
  time: {
    check: 'no budget overrun',
    broken: 'nobody looks at the clock',
    faults: ['kill a server'],
    edits: [['core/decisions/admission.js', 'timeMs: 1,', 'timeMs: 0,']],
  },
  tenant: {
    check: 'no budget overrun',
    broken: "a tenant's spending is not read",
    faults: ['kill a server'],
    runs: 120,
    edits: [['trail/acts/accounts.js', 'shared.day(tenant, now)),', "'none'),"]],
  },
  cap: {
    check: 'no budget overrun',
    broken: 'there is always a free slot',
    faults: ['kill Temporal'],
    runs: 200,
    edits: [['core/decisions/admission.js', 'open >= limit', 'false']],
  },
  doubt: {
    check: 'every outcome is true',
    broken: 'a write that was perhaps executed counts as failed',
    faults: ['kill a worker'],
    edits: [['core/decisions/outcome.js', "doubt ? 'settle' : 'report'", "'report'"]],
  },
  projection: {
    check: 'every journal verifies',
    broken: 'the list of approvals is not kept up to date',
    faults: ['kill a server'],
    edits: [['trail/journal/projections.js', "approvals, ['status']", "approvals, ['expires_at']"]],
  },
  determinism: {
    check: 'every run replays',
    broken: 'the choice of a local activity is not the recorded one',
    faults: ['kill a server'],
    edits: [
      ['workflows/dispatch.js', 'if (local) {', 'if (local && !workflowInfo().unsafe.isReplaying) {'],
      ['workflows/dispatch.js', 'import {', 'import { workflowInfo,'],
    ],
  },
  outbox: {
    check: 'every unrevoked run completes',
    broken: 'a start or signal is tried only once',
    faults: ['kill Temporal', 'lose commits'],
    edits: [['service/temporal/courier.js', 'Object.keys(this.couriers)', "['archive', 'release']"]],
  },
  drain: {
    check: 'each unknown traces to a fault',
    broken: 'SIGTERM does not wait for open calls',
    faults: ['drain a worker'],
    edits: [['cli/local/processes.js', 'askedAt !== undefined && Date.now() - askedAt > 1000', 'true']],
  },
};

/** Copies the built package into `folder`, breaks it there, and gives its command. */
export function breakGuard({ edits }, folder) {
  const copy = join(folder, 'copy');
  for (const name of ['dist', 'package.json']) cpSync(root + name, join(copy, name), { recursive: true });
  symlinkSync(`${root}node_modules`, join(copy, 'node_modules'));
  for (const [file, guard, broken] of edits) {
    const code = readFileSync(join(copy, 'dist', file), 'utf8');
    if (!code.includes(guard)) throw new Error(`${file} no longer has \`${guard}\`. Point the guard at its new place.`);
    writeFileSync(join(copy, 'dist', file), code.replace(guard, broken));
  }
  return join(copy, 'dist/cli/main.js');
}
