import { type JSX, useEffect, useState } from 'react';
import { Empty, RunLink, When } from '../parts/basics.js';
import { to } from '../place.js';
import { useLoaded, useSession } from '../session.js';
import { ApprovalCard } from './approval.js';
import { type Item, itemsOf } from './items.js';
import { PauseCard } from './pause.js';
import { UnknownCard } from './unknown.js';

/** A card never changes size or place by itself. A new one joins at the end, and one that is gone or changed is only disabled. */
export function Inbox({ run }: { run?: string }): JSX.Element {
  const { client, seesRuns } = useSession();
  const loaded = useLoaded('inbox', () => itemsOf(client, seesRuns, run), { everyMs: 2000 });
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
            <Empty title={run ? 'Nothing of this run waits for you yet.' : 'Nothing waits for you.'}>
              Approvals, unknown outcomes and paused runs show up here
              {run && (
                <>
                  , as soon as <RunLink id={run} /> has one
                </>
              )}
              .
            </Empty>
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
