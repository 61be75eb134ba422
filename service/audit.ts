import { LedgerunError } from '../core/errors.js';
import type { AdminPage } from '../core/schemas/admin-events.js';
import type { EventsQuery } from '../core/schemas/requests.js';
import type { CheckpointView, ExportQuery, Verification, VerifyRequest } from '../core/schemas/trust.js';
import { exportRun } from '../trail/export/write.js';
import { actorOf } from '../trail/identities.js';
import { adminChain, recordAdmin } from '../trail/journal/admin-chain.js';
import { ownCheckpoints, verifyStore } from '../trail/verify.js';
import { accessOf } from './access/access-log.js';
import { Viewer } from './access/viewer.js';
import { type Context, readRun } from './context.js';
import { pageOfEvents } from './runs/events.js';

export async function verify(context: Context, { run, checkpoints = [] }: VerifyRequest): Promise<Verification> {
  const { trail, caller } = context;
  if (run === undefined) requireUnbound(context, 'Verifying a whole tenant');
  else if (caller.purposes) await readRun(context, run, () => {});
  return verifyStore(trail, { tenant: caller.tenant, runId: run, earlier: ownCheckpoints(trail, checkpoints) });
}

export async function getCheckpoint({ trail: { log } }: Context): Promise<CheckpointView> {
  await log.seal();
  return { checkpoint: (await log.checkpoint()).note, keys: log.signers.map(({ text }) => text) };
}

/** The export is on record before its first byte leaves. */
export async function exportOf(
  context: Context,
  runId: string,
  { content, since }: ExportQuery,
): Promise<AsyncGenerator<string>> {
  const { trail, caller } = context;
  const viewer = await readRun(context, runId, (run) => new Viewer(context, run));
  if (content) await viewer.open();
  const { purpose: runPurpose } = viewer.run.start.data;
  await recordAdmin(trail.journal, caller.tenant, actorOf(caller), 'run.exported', {
    ...accessOf(context),
    run: runId,
    runPurpose,
    content,
  });
  const maskOf = async (id: string) =>
    (id === runId ? viewer : await readRun(context, id, (run) => new Viewer(context, run))).open();
  return exportRun(trail, runId, { since: since?.split(',').map(Number) ?? [], maskOf: content ? maskOf : undefined });
}

export async function listAdminEvents(context: Context, query: EventsQuery): Promise<AdminPage> {
  requireUnbound(context, "Reading a tenant's own chain");
  return (await pageOfEvents(context.trail, adminChain(context.caller.tenant), query)) as unknown as AdminPage;
}

function requireUnbound({ caller }: Context, act: string): void {
  if (caller.purposes)
    throw new LedgerunError('forbidden', `${act} concerns runs of every purpose. Use a token that is bound to none.`);
}
