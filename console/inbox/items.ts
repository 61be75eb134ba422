import type { ApprovalView, Client, OperationView, RunView } from '../../client/index.js';
import type { ApprovalPage } from '../../core/schemas/views.js';

export type Item = { id: string; version: string } & (
  | { approval: ApprovalView }
  | { write: OperationView; args?: unknown; run: RunView }
  | { paused: RunView }
);

const PAGE = 50;

/** A page may be short, since the server leaves out what is not theirs to decide. */
async function pendingOf(client: Client, run?: string): Promise<ApprovalPage> {
  const approvals: ApprovalView[] = [];
  for (let after: string | undefined; ;) {
    const { next, ...page } = await client.approvals.list({ status: 'pending', run, after, limit: PAGE });
    if (approvals.push(...page.approvals) >= PAGE || !next) return { approvals, next };
    after = next;
  }
}

export async function itemsOf(
  client: Client,
  seesRuns: boolean,
  run?: string,
): Promise<{ items: Item[]; hasMore: boolean }> {
  const [approvals, writes, paused, below] = await Promise.all([
    pendingOf(client, run),
    seesRuns ? client.writes.list({ status: 'unknown', run, limit: PAGE }) : undefined,
    seesRuns ? client.runs.list({ paused: true, limit: run ? 1000 : PAGE }) : undefined,
    seesRuns && run ? client.runs.list({ under: run, limit: 1000 }) : undefined,
  ]);
  const concerns = (id: string): boolean => !run || id === run || (below?.runs.some((one) => one.id === id) ?? false);
  const items = await Promise.all<Item>([
    ...approvals.approvals.map((approval) => ({
      id: approval.id,
      version: JSON.stringify([approval.missingEvidence, approval.exceptions]),
      approval,
    })),
    ...(writes?.operations ?? []).map(async (write) => {
      const args =
        write.input.bytes > write.input.excerpt.length
          ? await client.runs.content(write.runId, write.input).catch(() => undefined)
          : undefined;
      return {
        id: write.id,
        version: JSON.stringify(write.reconcile),
        write,
        args,
        run: await client.runs.get(write.runId),
      };
    }),
    ...(paused?.runs ?? [])
      .filter(({ id }) => concerns(id))
      .map(async ({ id }) => {
        const one = await client.runs.get(id);
        // One budget can stop several runs of a tree, and takes one decision.
        const { owner, seq } = one.pausedBy ?? {};
        const above = owner?.startsWith('run_') && (await client.runs.get(owner));
        return { id: above ? `${owner} ${JSON.stringify(above.budget)}` : `${id} ${seq}`, version: '', paused: one };
      }),
  ]);
  return {
    items: [
      ...new Map(
        items.filter((item) => !('paused' in item) || item.paused.pausedBy).map((item) => [item.id, item]),
      ).values(),
    ],
    hasMore: Boolean(approvals.next ?? writes?.next ?? paused?.next),
  };
}
