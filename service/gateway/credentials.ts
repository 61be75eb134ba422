import { credentialsOf } from '../../core/definitions/agent.js';
import { placeOf } from '../../core/definitions/credential.js';
import { LedgerunError } from '../../core/errors.js';
import type { CredentialPage, LockRequest } from '../../core/schemas/gateway.js';
import { ALL_CREDENTIALS, LOCKS, type Locks, lockOn } from '../../trail/acts/locks.js';
import { actorOf } from '../../trail/identities.js';
import { adminChain, appendAdmin } from '../../trail/journal/admin-chain.js';
import { EVERYTHING } from '../../trail/store/tables.js';
import { type Context, requireOperator } from '../context.js';

export async function listCredentials({ trail, catalog, caller }: Context): Promise<CredentialPage> {
  requireOperator(caller, 'Listing credentials');
  const agents = [...catalog.agents.values()].map(({ agent }) => agent);
  const credentials = catalog.credentials.map(async (credential) => {
    const { name, externalPrincipal, secret } = credential;
    const lock = await lockOn(trail.queries, name);
    return {
      name,
      externalPrincipal,
      place: placeOf(credential) ?? null,
      source: (['env', 'file', 'command'] as const).find((kind) => kind in secret) ?? ('function' as const),
      agents: agents
        .filter(
          (agent) => credentialsOf(agent).includes(credential) && credential.agents?.includes(agent.name) !== false,
        )
        .map((agent) => agent.name),
      locked: lock ? { since: lock.since, by: await trail.identities.name(lock.by) } : null,
    };
  });
  return { credentials: await Promise.all(credentials) };
}

/** Once a lock is acknowledged, no worker admits a call with that credential. */
export async function setLock(context: Context, { name }: LockRequest, locked: boolean): Promise<CredentialPage> {
  const { trail, catalog, caller } = context;
  requireOperator(caller, 'Locking and unlocking credentials');
  const names = catalog.credentials.map((credential) => credential.name);
  if (name !== undefined && !names.includes(name))
    throw new LedgerunError(
      'not_found',
      `There is no credential ${JSON.stringify(name)}. The config has: ${names.join(', ') || 'none'}.`,
    );

  await trail.journal.transact({ runs: [], locks: [EVERYTHING, adminChain(caller.tenant)] }, async (transaction) => {
    const locks = new Map(Object.entries((await transaction.shared.get<Locks>(LOCKS)) ?? {}));
    const all = locks.get(ALL_CREDENTIALS);
    if (locked)
      locks.set(name ?? ALL_CREDENTIALS, { since: new Date(transaction.now).toISOString(), by: actorOf(caller) });
    else if (name === undefined) locks.clear();
    else {
      // The others stay locked, each under its own name.
      for (const other of names) if (all && !locks.has(other)) locks.set(other, all);
      for (const gone of [ALL_CREDENTIALS, name]) locks.delete(gone);
    }
    transaction.shared.set(LOCKS, Object.fromEntries(locks));
    const type = locked ? 'credential.locked' : 'credential.unlocked';
    await appendAdmin(transaction, caller.tenant, actorOf(caller), type, {
      credential: name ?? null,
      locked: [...locks.keys()].sort(),
    });
  });
  return listCredentials(context);
}
