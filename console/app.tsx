import { type JSX, useEffect, useMemo, useRef, useState } from 'react';
import { createClient } from '../client/index.js';
import type { StatusView } from '../core/schemas/overview.js';
import { Inbox } from './inbox/inbox.js';
import { Overview } from './overview.js';
import { Empty, Notice, When } from './parts/basics.js';
import { go, to, usePlace } from './place.js';
import { RunPage } from './run/run.js';
import { Runs } from './runs.js';
import { Search } from './search.js';
import { SessionContext, useLoaded, useSession } from './session.js';
import { SignIn } from './sign-in.js';

const TOKEN = 'ledgerun token';
const SEAL_LAG_SECONDS = 30;

export function App(): JSX.Element {
  const [token, setToken] = useState(localStorage.getItem(TOKEN));
  const { path } = usePlace();
  const keep = (next: string | null): void => {
    if (next) localStorage.setItem(TOKEN, next);
    else localStorage.removeItem(TOKEN);
    setToken(next);
  };
  return token && path[0] !== 'sign-in' ? <SignedIn token={token} onToken={keep} /> : <SignIn onToken={keep} />;
}

function SignedIn({ token, onToken }: { token: string; onToken(token: string | null): void }): JSX.Element {
  const url = new URL('.', location.href).href;
  const clients = useMemo(
    () => ({ client: createClient({ url, token }), revealing: createClient({ url, token, reveal: true }) }),
    [url, token],
  );
  const loaded = useLoaded(token, clients.client.status, { everyMs: 3000 });
  if (['unauthenticated', 'forbidden'].includes(loaded.error?.code ?? ''))
    return <SignIn onToken={onToken} problem={loaded.error?.message} />;
  if (!loaded.value)
    return (
      <main>
        <When loaded={loaded}>{() => null}</When>
      </main>
    );
  return (
    <SessionContext value={{ ...clients, status: loaded.value }}>
      <Header onSignOut={() => onToken(null)} />
      <Page />
      <Warnings status={loaded.value} error={loaded.error} />
    </SessionContext>
  );
}

function Header({ onSignOut }: { onSignOut(): void }): JSX.Element {
  const { status, may, seesRuns } = useSession();
  const [page = 'inbox'] = usePlace().path.filter(Boolean);
  const search = useRef<HTMLInputElement>(null);
  useEffect(() => {
    const focus = (event: KeyboardEvent): void => {
      if (event.key !== '/' || (event.target as Element).closest('input, textarea, select')) return;
      event.preventDefault();
      search.current?.focus();
    };
    addEventListener('keydown', focus);
    return () => removeEventListener('keydown', focus);
  }, []);
  const pages = ['Inbox', ...(seesRuns ? ['Runs'] : []), ...(may('viewer') ? ['Overview'] : [])];
  return (
    <header className="top">
      <strong>ledgerun</strong>
      <nav aria-label="Pages">
        {pages.map((name) => (
          <a key={name} href={to(name.toLowerCase())} aria-current={page === name.toLowerCase() ? 'page' : undefined}>
            {name}
          </a>
        ))}
      </nav>
      <search>
        <form action={(form) => go('search', { id: String(form.get('id')).trim() })}>
          <input
            ref={search}
            name="id"
            type="search"
            required
            aria-label="Find by any id"
            placeholder="Find by any id or work  ( / )"
          />
        </form>
      </search>
      <span className="you">
        {status.you.name} · {status.you.tenant}
      </span>
      <button type="button" className="quiet" onClick={onSignOut}>
        Sign out
      </button>
    </header>
  );
}

function Page(): JSX.Element {
  const {
    path: [page, id, tab],
    query,
  } = usePlace();
  const pages: Record<string, JSX.Element> = {
    inbox: <Inbox key={query.run} run={query.run} />,
    runs: id ? <RunPage key={id} id={id} tab={tab ?? 'timeline'} /> : <Runs />,
    overview: <Overview />,
    search: <Search id={query.id ?? ''} />,
  };
  return (
    <main>
      {pages[page || 'inbox'] ?? (
        <Empty title="There is no such page.">
          <a href={to('inbox')}>Go to the inbox</a>
        </Empty>
      )}
    </main>
  );
}

/** At the foot of the window, so that one which comes or goes moves nothing. */
function Warnings({ status, error }: { status: StatusView; error?: Error }): JSX.Element {
  return (
    <aside className="warnings" aria-label="Warnings">
      {error && <Notice tone="bad">The server does not answer, so this page may be out of date.</Notice>}
      {status.workers === 0 && <Notice>No worker is alive. Decisions are kept, but no run moves.</Notice>}
      {status.sealLag > SEAL_LAG_SECONDS && (
        <Notice tone="bad">The journal has not been sealed for {status.sealLag} seconds. Run ledgerun verify.</Notice>
      )}
      {status.damagedRuns > 0 && (
        <Notice tone="bad">Runs whose journal was changed: {status.damagedRuns}. Run ledgerun verify.</Notice>
      )}
      {status.abandonedWebhooks > 0 && <Notice>Notifications given up this week: {status.abandonedWebhooks}.</Notice>}
    </aside>
  );
}
