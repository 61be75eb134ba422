import { randomBytes } from 'node:crypto';
import { type Duration, toMs } from '../core/duration.js';
import { LedgerunError } from '../core/errors.js';
import type { Actor } from '../core/schemas/fields.js';
import type { NamedActor } from '../core/schemas/views.js';
import { newId } from './ids.js';
import { adminChain, appendAdmin, recordAdmin } from './journal/admin-chain.js';
import type { Journal } from './journal/journal.js';
import type { Keyring } from './keys/keyring.js';
import type { Sql } from './store/database.js';
import type { Tables } from './store/tables.js';

export type Person = Omit<Tables['people'], 'mac'>;

export interface Rights {
  roles: string[];
  /** It reaches only runs with one of these purposes. */
  purposes?: string[];
  /** The other tenants that it may act in. `*` is all. */
  tenants?: string[];
}

/** Someone who has shown a token. */
export interface Caller extends Person, Rights {
  tokenId?: string;
  /** The platform that speaks for them. */
  via?: string;
  /** The tenant of the token, if `tenant` is another. */
  home?: string;
}

export interface TokenInfo extends Omit<Person, 'id'>, Rights {
  id: string;
  createdAt: string;
  expiresAt: string | null;
}

export type NewToken = Omit<Person, 'id'> & Partial<Rights> & { expires?: Duration | 'never' };

export const DEFAULT_TENANT = 'default';
/** Whoever has the store and its key file, and uses a command on them. */
export const OPERATOR: Actor = { kind: 'runtime', id: 'operator' };
const DEFAULT_EXPIRY = '90d';

/** People, services and their tokens. Events name them by an id that only this table resolves. */
export class Identities {
  private readonly names = new Map<string, string>();

  constructor(
    private readonly sql: Sql,
    private readonly keyring: Keyring,
    private readonly journal: Journal,
  ) {}

  /** One name in one tenant is one person, however they sign in. */
  async person({ tenant, name, kind }: Omit<Person, 'id'>): Promise<Person> {
    const query = this.sql.selectFrom('people').selectAll().where('tenant', '=', tenant).where('name', '=', name);
    let row = await query.executeTakeFirst();
    if (!row) {
      const fresh = { id: newId('usr'), tenant, name, kind };
      await this.sql
        .insertInto('people')
        .values({ ...fresh, mac: this.keyring.mac('person', claimsOf(fresh)) })
        .onConflict((conflict) => conflict.doNothing())
        .execute();
      row = await query.executeTakeFirstOrThrow();
    }
    const { mac, ...person } = row;
    if (!this.keyring.hasMac('person', claimsOf(person), mac))
      throw new LedgerunError('tampered', `The entry of ${person.id} in the table "people" was changed.`);
    if (person.kind !== kind)
      throw new LedgerunError(
        'conflict',
        `${JSON.stringify(name)} is a ${person.kind}, and cannot also be a ${kind}. Use another name.`,
      );
    return person;
  }

  /** The token is not stored. Its MAC is, which someone who can write to the database cannot forge or reassign. */
  async createToken({
    roles = ['launcher'],
    purposes,
    tenants,
    expires = DEFAULT_EXPIRY,
    ...who
  }: NewToken): Promise<string> {
    const person = await this.person(who);
    const id = newId('tok');
    const token = `${id}.${randomBytes(32).toString('base64url')}`;
    const expiresAt = expires === 'never' ? null : new Date(Date.now() + toMs(expires)).toISOString();
    const rights = JSON.stringify({ roles, purposes, tenants, expiresAt });
    const row = {
      id,
      person_id: person.id,
      rights,
      created_at: Date.now(),
      mac: this.keyring.mac('token', token + rights + claimsOf(person)),
    };
    await this.journal.transact({ runs: [], locks: [adminChain(who.tenant)] }, async (transaction) => {
      await appendAdmin(transaction, who.tenant, OPERATOR, 'token.created', {
        tokenId: id,
        holder: person.id,
        roles,
        purposes,
        tenants,
        expiresAt,
      });
      await (await transaction.query())
        .insertInto('tokens')
        .values(row)
        .onConflict((conflict) => conflict.doNothing())
        .execute();
    });
    return token;
  }

  /** Nothing, if the token is not ours. */
  async authenticate(token: string): Promise<(Caller & { expiresAt: string | null }) | undefined> {
    const tokenId = token.split('.')[0] as string;
    const row = await this.tokens()
      .select(['people.id', 'tokens.mac'])
      .where('tokens.id', '=', tokenId)
      .executeTakeFirst();
    if (!row) return undefined;
    const { mac, rights, ...person } = row;
    return this.keyring.hasMac('token', token + rights + claimsOf(person), mac)
      ? { tokenId, ...person, ...JSON.parse(rights) }
      : undefined;
  }

  async listTokens(): Promise<TokenInfo[]> {
    const rows = await this.tokens().select(['tokens.id', 'created_at']).orderBy('tokens.id').execute();
    return rows.map(({ created_at, rights, ...token }) => ({
      ...token,
      ...JSON.parse(rights),
      createdAt: new Date(created_at).toISOString(),
    }));
  }

  async revokeToken(tokenId: string): Promise<void> {
    const row = await this.tokens().where('tokens.id', '=', tokenId).executeTakeFirst();
    if (!row) throw new LedgerunError('not_found', 'There is no such token. `ledgerun tokens list` shows their ids.');
    // First, so that a damaged chain cannot keep a token alive.
    await this.sql.deleteFrom('tokens').where('id', '=', tokenId).execute();
    await recordAdmin(this.journal, row.tenant, OPERATOR, 'token.revoked', { tokenId });
  }

  async idOf(tenant: string, nameOrId: string): Promise<string | undefined> {
    const query = this.sql.selectFrom('people').select('id').where('tenant', '=', tenant);
    return (await query.where((is) => is('id', '=', nameOrId).or('name', '=', nameOrId)).executeTakeFirst())?.id;
  }

  /** An entry that was changed names nobody. */
  async name({ kind, id, via }: Actor): Promise<NamedActor> {
    for (const one of [id, via]) {
      if (!one?.startsWith('usr_') || this.names.has(one)) continue;
      const row = await this.sql.selectFrom('people').selectAll().where('id', '=', one).executeTakeFirst();
      if (row && this.keyring.hasMac('person', claimsOf(row), row.mac)) this.names.set(one, row.name);
    }
    return { kind, id, name: this.names.get(id) ?? id, ...(via && { via, viaName: this.names.get(via) ?? via }) };
  }

  private tokens() {
    return this.sql
      .selectFrom('tokens')
      .innerJoin('people', 'people.id', 'person_id')
      .select(['tenant', 'name', 'kind', 'rights']);
  }
}

export function actorOf({ kind, id, via }: Caller): Actor {
  return via ? { kind, id, via } : { kind, id };
}

export function hasExpired({ expiresAt }: { expiresAt: string | null }): boolean {
  return expiresAt !== null && Date.parse(expiresAt) <= Date.now();
}

function claimsOf({ id, tenant, name, kind }: Person): string {
  return JSON.stringify([id, tenant, name, kind]);
}
