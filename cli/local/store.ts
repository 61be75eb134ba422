import { resolve } from 'node:path';
import { builtInRoles } from '../../core/decisions/roles.js';
import { check, name as identifier, label } from '../../core/definitions/schema.js';
import { duration } from '../../core/duration.js';
import { LedgerunError } from '../../core/errors.js';
import type { Verification } from '../../core/schemas/trust.js';
import { pauseAfterRestore } from '../../trail/acts/restore.js';
import { hasExpired, type NewToken, OPERATOR } from '../../trail/identities.js';
import { rotateKeys } from '../../trail/keys/rotate.js';
import { isPostgres } from '../../trail/store/database.js';
import { asOutage } from '../../trail/store/outage.js';
import { Trail } from '../../trail/trail.js';
import { ownCheckpoints, verifyStore } from '../../trail/verify.js';
import { locateStore } from '../../worker/data-folder.js';
import { type Common, dataFolder } from '../options.js';
import { count, dim, note, paint, print, safe, table } from '../output/text.js';

export interface TokenOptions extends Common {
  tenant: string;
  expires: string;
  role?: string[];
  service?: boolean;
  purpose?: string[];
  alsoIn?: string[];
}

export function verify(options: Common & { run?: string }, checkpoints: string[]): Promise<Verification> {
  return withTrail(options, false, (trail) =>
    verifyStore(trail, { runId: options.run, earlier: ownCheckpoints(trail, checkpoints) }),
  );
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

export function publicKeys(options: Common): Promise<string[]> {
  return withTrail(options, false, async ({ log }) => log.signers.map(({ text }) => text));
}

export async function rotate(options: Common & { signing?: boolean; stage?: boolean }): Promise<void> {
  const { keyFile } = locateStore(dataFolder(options), { create: false });
  const result = await withTrail(options, false, (trail) => rotateKeys(trail, keyFile, options));
  const next = options.stage
    ? 'Copy it to every machine, and then run `ledgerun keys rotate`.'
    : 'Back it up again, and copy it to every other machine.';
  print(options, result, ({ keyId }) => `${keyFile} has the ${options.stage ? 'staged' : 'new'} key ${keyId}. ${next}`);
}

export async function backupTo(dir: string, options: Common): Promise<void> {
  const { keyFile } = embedded(options, false, 'Back it up with pg_dump.');
  const result = await (await import('../../worker/backup.js')).backup(dataFolder(options), resolve(dir));
  print(
    options,
    result,
    ({ files }) =>
      `Copied ${files.join(' and ')} to ${dir}. It cannot be read without ${keyFile}: keep a copy of that somewhere else.`,
  );
}

export async function restoreFrom(dir: string | undefined, options: Common): Promise<void> {
  const result =
    dir === undefined
      ? { paused: await withTrail(options, false, (trail) => pauseAfterRestore(trail, OPERATOR, null)), replaced: null }
      : await (await import('../../worker/backup.js')).restore(
          resolve(dir),
          dataFolder(options),
          embedded(options, true, 'Use pg_restore, and then `ledgerun restore` alone.').keyFile,
        );
  print(options, result, ({ paused, replaced }) =>
    [
      `Paused ${count(paused.length, 'open run')}. Check at the vendors what each did since the backup, then: ledgerun resume RUN --reason …`,
      ...paused,
      'Erasures, holds, revoked tokens and locks from after the backup must be made again. Nothing expires for 7 days.',
      ...(replaced ? [`What was there is now in ${replaced}. Remove it once you no longer need it.`] : []),
    ].join('\n'),
  );
}

function embedded(options: Common, create: boolean, fix: string): { keyFile: string } {
  const store = locateStore(dataFolder(options), { create });
  if (isPostgres(store.database)) throw new LedgerunError('invalid', `The store is PostgreSQL. ${fix}`);
  return store;
}

async function withTrail<T>(options: Common, create: boolean, work: (trail: Trail) => Promise<T>): Promise<T> {
  const trail = await Trail.open(locateStore(dataFolder(options), { create }));
  try {
    return await work(trail);
  } catch (error) {
    throw asOutage(trail.database, error);
  } finally {
    await trail.close();
  }
}
