import type { Actor } from '../../core/schemas/fields.js';

/** The credentials that are locked, by name. `*` is all of them, also those that a later config adds. */
export type Locks = Record<string, { since: string; by: Actor }>;

export const LOCKS = 'locks';
export const ALL_CREDENTIALS = '*';

interface Store {
  get<T>(name: string): Promise<T | undefined>;
}

export async function lockOn(store: Store, credential: string): Promise<Locks[string] | undefined> {
  const locks = (await store.get<Locks>(LOCKS)) ?? {};
  return Object.hasOwn(locks, credential) ? locks[credential] : locks[ALL_CREDENTIALS];
}

export async function isLocked(store: Store, credential: string): Promise<boolean> {
  return (await lockOn(store, credential)) !== undefined;
}
