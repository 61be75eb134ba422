import { type JSX, useEffect, useState } from 'react';
import type { ApprovalView, Client, OperationView, RunView } from '../../client/index.js';
import type { ApprovalPage } from '../../core/schemas/views.js';
import { Empty, When } from '../parts/basics.js';
import { to } from '../place.js';
import { useLoaded, useSession } from '../session.js';
import { ApprovalCard } from './approval.js';
import { PauseCard, UnknownCard } from './others.js';

type Item = { id: string; version: string } & (
  | { approval: ApprovalView }
  | { write: OperationView; args?: unknown; run: RunView }
  | { paused: RunView }
);

const PAGE = 50;

/** A page may be short, since the server leaves out what is not theirs to decide. */
async function pendingOf(client: Client, run?: string): Promise<ApprovalPage> {
  const approvals: ApprovalView[] = [];
  for (let after: string | undefined; ; ) {
    const { next, ...page } = await client.approvals.list({ status: 'pending', run, after, limit: PAGE });
    if (approvals.push(...page.approvals) >= PAGE || !next) return { approvals, next };
    after = next;
  }
}

async function itemsOf(client: Client, seesRuns: boolean, run?: string): Promise<{ items: Item[]; hasMore: boolean }> {
  const [approvals, writes, paused, below] = await Promise.all([
    pendingOf(client, run),
    seesRuns ? client.writes.list({ status: 'unknown', limit: run ? 1000 : PAGE }) : undefined,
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
    ...(writes?.operations ?? [])
      .filter(({ runId }) => concerns(runId))
      .map(async (write) => {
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

/** A card never changes size or place by itself. A new one joins at the end, and one that is gone or changed is only disabled. */
export function Inbox({ run }: { run?: string }): JSX.Element {
  const { client, may } = useSession();
  const loaded = useLoaded('inbox', () => itemsOf(client, may('viewer') || may('launcher'), run), { everyMs: 2000 });
  const [shown, setShown] = useState<Item[]>([]);
  const now = loaded.value?.items;
  useEffect(
    () => setShown((before) => [...before, ...(now ?? []).filter(({ id }) => !before.some((one) => one.id === id))]),
    [now],
  );
  const staleness = ({ id, version }: Item): string | undefined => {
    const current = now?.find((one) => one.id === id);
    return !current ? 'No longer waiting' : current.version === version ? undefined : 'Changed: refresh the list';
  };
  return (
    <div className="narrow">
      <div className="title">
        <h1>Inbox</h1>
        <span className="soft">
          {now && `${now.length}${loaded.value?.hasMore ? '+' : ''} waiting`}
          {run && (
            <>
              {' '}
              for one run · <a href={to('inbox')}>all</a>
            </>
          )}
        </span>
        <button type="button" disabled={!shown.some(staleness)} onClick={() => setShown(now ?? [])}>
          Refresh list
        </button>
      </div>
      <When loaded={loaded}>
        {({ items }) =>
          shown.length + items.length === 0 ? (
            <Empty title="Nothing waits for you.">Approvals, unknown outcomes and paused runs show up here.</Empty>
          ) : (
            shown.map((item) => {
              const [key, stale] = [item.id + item.version, staleness(item)];
              if ('approval' in item) return <ApprovalCard key={key} approval={item.approval} stale={stale} />;
              return 'write' in item ? (
                <UnknownCard key={key} write={item.write} args={item.args} run={item.run} stale={stale} />
              ) : (
                <PauseCard key={key} run={item.paused} stale={stale} />
              );
            })
          )
        }
      </When>
    </div>
  );
}
