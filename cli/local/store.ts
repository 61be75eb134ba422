import { check, name as identifier, label } from '../../core/definitions/schema.js';
import type { Verification } from '../../core/schemas/views.js';
import { Trail } from '../../trail/trail.js';
import { verifyStore } from '../../trail/verify.js';
import { locateStore } from '../../worker/data-folder.js';
import { type Common, dataFolder } from '../options.js';
import { dim, print, safe, table } from '../output/text.js';

export interface TokenOptions extends Common {
  tenant: string;
  role?: string[];
  service?: boolean;
}

export function verify(options: Common & { run?: string }): Promise<Verification> {
  return withTrail(options, false, (trail) => verifyStore(trail, { runId: options.run }));
}

export async function createToken(name: string, options: TokenOptions): Promise<void> {
  const who = {
    name: check(label, name, 'The name'),
    tenant: check(identifier, options.tenant, 'The tenant'),
    roles: (options.role ?? [])
      .flatMap((roles) => roles.split(','))
      .map((role) => check(identifier, role.trim(), 'The role')),
    kind: options.service ? ('service' as const) : ('person' as const),
  };
  const token = await withTrail(options, true, ({ identities }) => identities.createToken(who));
  print(options, { ...who, token }, () => token);
}

export async function listTokens(options: Common): Promise<void> {
  const tokens = await withTrail(options, false, ({ identities }) => identities.listTokens());
  const rows = tokens.map(({ id, name, kind, tenant, roles, createdAt }) => [
    id,
    safe(name),
    kind,
    tenant,
    roles.join(),
    createdAt,
  ]);
  print(options, { tokens }, () => table([['ID', 'NAME', 'KIND', 'TENANT', 'ROLES', 'CREATED'].map(dim), ...rows]));
}

export async function revokeToken(id: string, options: Common): Promise<void> {
  await withTrail(options, false, ({ identities }) => identities.revokeToken(id));
  print(options, { id, revoked: true }, () => `${id} is revoked.`);
}

async function withTrail<T>(options: Common, create: boolean, work: (trail: Trail) => Promise<T>): Promise<T> {
  const trail = await Trail.open(locateStore(dataFolder(options), { create }));
  try {
    return await work(trail);
  } finally {
    await trail.close();
  }
}
