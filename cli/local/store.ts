import { check, label, name as tenantName } from '../../core/definitions/schema.js';
import type { Verification } from '../../core/schemas/views.js';
import { Trail } from '../../trail/trail.js';
import { verifyStore } from '../../trail/verify.js';
import { locateStore } from '../../worker/data-folder.js';
import { type Common, dataFolder } from '../options.js';
import { dim, print, safe, table } from '../output/text.js';

export interface TokenOptions extends Common {
  tenant: string;
  service?: boolean;
}

export function verify(options: Common & { run?: string }): Promise<Verification> {
  return withTrail(options, false, (trail) => verifyStore(trail, { runId: options.run }));
}

export async function createToken(name: string, options: TokenOptions): Promise<void> {
  const who = {
    name: check(label, name, 'The name'),
    tenant: check(tenantName, options.tenant, 'The tenant'),
    kind: options.service ? ('service' as const) : ('person' as const),
  };
  const token = await withTrail(options, true, ({ identities }) => identities.createToken(who));
  print(options, { ...who, token }, () => token);
}

export async function listTokens(options: Common): Promise<void> {
  const tokens = await withTrail(options, false, ({ identities }) => identities.listTokens());
  const rows = tokens.map(({ id, name, kind, tenant, createdAt }) => [id, safe(name), kind, tenant, createdAt]);
  print(options, { tokens }, () => table([['ID', 'NAME', 'KIND', 'TENANT', 'CREATED'].map(dim), ...rows]));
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
