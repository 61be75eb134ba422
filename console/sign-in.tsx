import { type JSX, useEffect } from 'react';
import { Field, Problem } from './parts/basics.js';
import { usePlace } from './place.js';
import { useAct, useLoaded } from './session.js';

const FLOW = 'ledgerun sign-in';

async function ask<T>(body?: object): Promise<T> {
  const response = await fetch(
    'sign-in',
    body && { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) },
  );
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}

export function SignIn({ onToken, problem }: { onToken(token: string): void; problem?: string }): JSX.Element {
  const { code } = usePlace().query;
  const { act, error, isBusy } = useAct();
  const issuer = useLoaded('', () => ask<{ clientId: string | null }>());
  const finish = (token: string, hash: string): void => {
    history.replaceState(null, '', location.pathname);
    location.replace(hash.startsWith('#/') && !hash.startsWith('#/sign-in') ? hash : '#/inbox');
    onToken(token);
  };
  useEffect(() => {
    const { hash = '', ...flow } = JSON.parse(sessionStorage.getItem(FLOW) ?? '{}');
    sessionStorage.removeItem(FLOW);
    const request = code ? { code } : flow.state && location.search && { callback: location.href, ...flow };
    if (request) act(async () => finish((await ask<{ token: string }>(request)).token, hash));
  }, [code]);
  const leave = async (): Promise<void> => {
    const { url, ...flow } = await ask<{ url: string }>({ redirect: location.origin + location.pathname });
    sessionStorage.setItem(FLOW, JSON.stringify({ ...flow, hash: location.hash }));
    localStorage.clear();
    location.assign(url);
  };
  return (
    <main className="sign-in">
      <h1>Sign in to ledgerun</h1>
      <Problem error={error ?? (problem ? new Error(problem) : undefined)} />
      {issuer.value?.clientId && (
        <button type="button" className="primary" disabled={isBusy} onClick={() => act(leave)}>
          Continue with your organisation
        </button>
      )}
      <form className="card" action={(form) => finish(String(form.get('token')).trim(), location.hash)}>
        <Field label="Token">
          <input name="token" type="password" required autoComplete="off" />
        </Field>
        <p className="soft">
          Use the link that <code>ledgerun dev</code> prints, or a token from <code>ledgerun tokens create</code>.
        </p>
        <button type="submit">Sign in</button>
      </form>
    </main>
  );
}
