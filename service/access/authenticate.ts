import { type BuiltInRole, hasOwnRole, hasRole } from '../../core/decisions/roles.js';
import { LedgerunError } from '../../core/errors.js';
import { type Caller, hasExpired } from '../../trail/identities.js';
import { type Context, lacksRole, requireRole, type Service } from '../context.js';
import { readRunToken } from '../gateway/run-token.js';

/** What a request says besides its token. */
export interface Asked {
  tenant?: string;
  onBehalfOf?: string;
  purpose?: string;
  reveal: boolean;
  /** The run, approval or operation that it is about. */
  id?: string;
}

/**
 * Who may use a route: anyone with one of these roles. A `launcher` reaches only the runs that they launched.
 * `decider` is anyone with a role of an approval rule's or a task's own, and reaches only what that lets them decide.
 */
export type Allowed = (BuiltInRole | 'decider')[];

export async function authenticate(
  service: Service,
  token: string | undefined,
): Promise<Pick<Context, 'caller' | 'parent'>> {
  const { trail, catalog } = service;
  const { oidc } = catalog.config;
  const runId = readRunToken(trail.keyring, token ?? '')?.runId;
  if (runId) return asProcess(service, runId);
  if (oidc && token?.startsWith('eyJ'))
    return { caller: await (await import('./oidc.js')).callerOfJwt(oidc, trail.identities, token) };
  const caller = token === undefined ? undefined : await trail.identities.authenticate(token);
  if (caller && !hasExpired(caller)) return { caller };
  const cause = caller
    ? `The token expired at ${caller.expiresAt}.`
    : token === undefined
      ? 'The request has no bearer token.'
      : 'The token is not valid here.';
  throw new LedgerunError('unauthenticated', `${cause} \`ledgerun tokens create NAME\` makes one.`);
}

export function requireAllowed(caller: Caller, allowed: Allowed): Context['reach'] {
  if (allowed.some((role) => role !== 'launcher' && role !== 'decider' && hasRole(caller, role))) return 'tenant';
  if (allowed.includes('decider') && hasOwnRole(caller)) return 'decisions';
  if (allowed.includes('launcher') && hasRole(caller, 'launcher')) return 'own';
  const roles = allowed.filter((role) => role !== 'decider');
  throw lacksRole('This', roles);
}

/** The caller in the tenant that they pick, and as the person whom they speak for. */
export async function actingAs(
  { trail }: Service,
  caller: Caller,
  { tenant: picked, onBehalfOf, id }: Asked,
): Promise<Caller> {
  const mayActIn = (tenant: string): boolean =>
    tenant === caller.tenant || (caller.tenants?.some((one) => one === '*' || one === tenant) ?? false);
  // An id is of one tenant only, so a platform need not say which.
  const owner = picked === undefined && caller.tenants && id ? await trail.queries.tenantOf(id) : undefined;
  const tenant = picked ?? (owner && mayActIn(owner) ? owner : caller.tenant);
  if (!mayActIn(tenant))
    throw new LedgerunError('forbidden', `This token belongs to tenant "${caller.tenant}". Use one of "${tenant}".`);
  const there = tenant === caller.tenant ? caller : { ...caller, tenant, home: caller.tenant };
  if (onBehalfOf === undefined) return there;
  requireRole(caller, 'delegate', 'Acting on behalf of a person');
  return { ...there, ...(await trail.identities.person({ tenant, name: onBehalfOf, kind: 'person' })), via: caller.id };
}

async function asProcess({ trail }: Service, runId: string): Promise<Pick<Context, 'caller' | 'parent'>> {
  const { journal, presence, identities } = trail;
  const [start, isPresent] = await Promise.all([journal.read(runId, (run) => run.start), presence.isPresent(runId)]);
  if (!isPresent)
    throw new LedgerunError('unauthenticated', `The process of ${runId} has gone, and its token with it.`);
  return {
    caller: { ...(await identities.name(start.actor)), tenant: start.tenant, roles: ['launcher'] } as Caller,
    parent: start,
  };
}
