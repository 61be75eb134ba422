import { createContext, useCallback, useContext, useEffect, useRef, useState } from 'react';
import type { Client } from '../client/index.js';
import { hasRole } from '../core/decisions/roles.js';
import type { StatusView } from '../core/schemas/overview.js';

export interface Session {
  client: Client;
  /** Its reads lift the masks, and are journaled as that. */
  revealing: Client;
  status: StatusView;
}

export const SessionContext = createContext<Session | undefined>(undefined);

export function useSession(): Session & { may(role: string): boolean; seesRuns: boolean } {
  const session = useContext(SessionContext) as Session;
  const may = (role: string): boolean => hasRole(session.status.you, role);
  return { ...session, may, seesRuns: may('viewer') || may('launcher') };
}

export interface Loaded<T> {
  value?: T;
  error?: Error & { code?: string };
  reload(): void;
}

/**
 * Loads when `key` changes, and again after `everyMs`. What was loaded stays while more comes, or fails to, unless it
 * is of another `subject`.
 */
export function useLoaded<T>(
  subject: string,
  load: () => Promise<T>,
  { key = '', everyMs = 0 }: { key?: unknown; everyMs?: number } = {},
): Loaded<T> {
  const [state, setState] = useState<Omit<Loaded<T>, 'reload'> & { subject?: string }>({});
  const [round, setRound] = useState(0);
  useEffect(() => {
    let [isCurrent, timer] = [true, 0];
    const once = async (): Promise<void> => {
      const next = await load().then(
        (value) => ({ value, error: undefined }),
        (error: Error) => ({ error }),
      );
      if (isCurrent) setState((last) => ({ ...(last.subject === subject && last), ...next, subject }));
      if (isCurrent && everyMs) timer = window.setTimeout(once, everyMs);
    };
    void once();
    return () => {
      isCurrent = false;
      clearTimeout(timer);
    };
  }, [subject, key, everyMs, round]);
  return { ...(state.subject === subject && state), reload: useCallback(() => setRound((last) => last + 1), []) };
}

/** Runs one act at a time, and keeps what went wrong. */
export function useAct(): { act(work: () => Promise<unknown>): void; isBusy: boolean; error?: Error } {
  const [state, setState] = useState<{ isBusy: boolean; error?: Error }>({ isBusy: false });
  // The second click of a double click can come before the button is drawn as disabled.
  const isActing = useRef(false);
  const act = (work: () => Promise<unknown>): void => {
    if (isActing.current) return;
    isActing.current = true;
    setState({ isBusy: true });
    const end = (error?: Error): void => {
      isActing.current = false;
      setState({ isBusy: false, error });
    };
    work().then(() => end(), end);
  };
  return { ...state, act };
}
