import { builtInRoles } from '../../core/decisions/roles.js';
import { check, name as identifier, label } from '../../core/definitions/schema.js';
import { duration } from '../../core/duration.js';
import { hasExpired, type NewToken } from '../../trail/identities.js';
import type { Common } from '../options.js';
import { dim, note, paint, print, safe, table } from '../output/text.js';
import { withTrail } from './store.js';

export interface TokenOptions extends Common {
  tenant: string;
  expires: string;
  role?: string[];
  service?: boolean;
  purpose?: string[];
  alsoIn?: string[];
}

export async function createToken(name: string, options: TokenOptions): Promise<void> {
  const split = (lists: string[] | undefined): string[] | undefined =>
    lists?.flatMap((list) => list.split(',')).map((one) => one.trim());
  const who = {
    name: check(label, name, 'The name'),
    tenant: check(identifier, options.tenant, 'The tenant'),
    kind: options.service ? 'service' : 'person',
    roles: split(options.role)?.map((role) => check(identifier, role, 'The role')) ?? ['launcher'],
    purposes: options.purpose?.map((purpose) => check(label, purpose, 'The purpose')),
    tenants: split(options.alsoIn)?.map((tenant) =>
      tenant === '*' ? tenant : check(identifier, tenant, 'The tenant'),
    ),
    expires: options.expires === 'never' ? 'never' : check(duration, options.expires, '--expires'),
  } satisfies NewToken;
  const token = await withTrail(options, true, ({ identities }) => identities.createToken(who));
  const own = who.roles.filter((role) => !(builtInRoles as string[]).includes(role));
  if (own.length > 0 && !options.json)
    note(
      dim(`${own.join(', ')}: not a role of ledgerun's, so it counts only where an approval rule or a task names it.`),
    );
  print(options, { ...who, token }, () => token);
}

export async function listTokens(options: Common): Promise<void> {
  const tokens = await withTrail(options, false, ({ identities }) => identities.listTokens());
  const rows = tokens.map((token) => [
    ...[
      token.id,
      token.name,
      token.kind,
      [token.tenant, ...(token.tenants ?? [])].join(),
      token.roles.join(),
      token.purposes?.join() ?? 'any',
    ].map(safe),
    hasExpired(token) ? paint('red', 'expired') : (token.expiresAt ?? 'never'),
  ]);
  print(options, { tokens }, () =>
    table([['ID', 'NAME', 'KIND', 'TENANTS', 'ROLES', 'PURPOSES', 'EXPIRES'].map(dim), ...rows]),
  );
}

export async function revokeToken(id: string, options: Common): Promise<void> {
  await withTrail(options, false, ({ identities }) => identities.revokeToken(id));
  print(options, { id, revoked: true }, () => `${id} is revoked.`);
}

export async function listTenants(options: Common): Promise<void> {
  const tenants = await withTrail(options, false, ({ queries }) => queries.tenants());
  print(options, { tenants }, () =>
    table([['TENANT', 'RUNS'].map(dim), ...tenants.map(({ name, runs }) => [safe(name), String(runs)])]),
  );
}
