import { useSyncExternalStore } from 'react';

type Query = Record<string, string | number | null | undefined>;

function subscribe(listener: () => void): () => void {
  addEventListener('hashchange', listener);
  return () => removeEventListener('hashchange', listener);
}

/** All that says what is shown is in the address, so that any view can be linked to. */
export function usePlace(): { path: string[]; query: Record<string, string | undefined> } {
  const [path = '', search] = useSyncExternalStore(subscribe, () => location.hash)
    .slice(2)
    .split('?');
  return { path: path.split('/'), query: Object.fromEntries(new URLSearchParams(search)) };
}

export function to(path: string, query: Query = {}): string {
  const search = String(
    new URLSearchParams(Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []))),
  );
  return `#/${path}${search && `?${search}`}`;
}

export function go(path: string, query?: Query): void {
  location.hash = to(path, query);
}
