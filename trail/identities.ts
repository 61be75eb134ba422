import { randomBytes } from 'node:crypto';
import { LedgerunError } from '../core/errors.js';
import type { Actor } from '../core/schemas/fields.js';
import type { NamedActor } from '../core/schemas/views.js';
import { newId } from './ids.js';
import type { Keyring } from './keys/keyring.js';
import type { Sql } from './store/database.js';
import type { Tables } from './store/tables.js';

/** Someone who has shown a token. */
export type Caller = Tables['people'] & { roles: string[] };

export interface TokenInfo extends Omit<Caller, 'id'> {
  id: string;
  createdAt: string;
}

export const DEFAULT_TENANT = 'default';

/** People, services and their tokens. Events name them by an id that only this table resolves. */
export class Identities {
  private readonly names = new Map<string, string>();

  constructor(
    private readonly sql: Sql,
    private readonly keyring: Keyring,
  ) {}

  /** The token is not stored. Its MAC is, which someone who can write to the database cannot forge or reassign. */
  async createToken({ roles = [], ...who }: Omit<Caller, 'id' | 'roles'> & { roles?: string[] }): Promise<string> {
    const person = await this.sql
      .insertInto('people')
      .values({ id: newId('usr'), ...who })
      .onConflict((conflict) => conflict.columns(['tenant', 'name']).doUpdateSet({ name: who.name }))
      .returningAll()
      .executeTakeFirstOrThrow();
    const id = newId('tok');
    const token = `${id}.${randomBytes(32).toString('base64url')}`;
    const mac = this.keyring.mac('token', claims(token, { ...person, roles }));
    await this.sql
      .insertInto('tokens')
      .values({ id, person_id: person.id, roles: JSON.stringify(roles), created_at: Date.now(), mac })
      .execute();
    return token;
  }

  async authenticate(token: string): Promise<Caller | undefined> {
    const row = await this.tokens()
      .select(['people.id', 'mac'])
      .where('tokens.id', '=', token.split('.')[0] as string)
      .executeTakeFirst();
    if (!row) return undefined;
    const { mac, roles, ...person } = row;
    const caller = { ...person, roles: JSON.parse(roles) };
    return this.keyring.hasMac('token', claims(token, caller), mac) ? caller : undefined;
  }

  async listTokens(): Promise<TokenInfo[]> {
    const rows = await this.tokens().select(['tokens.id', 'created_at']).orderBy('tokens.id').execute();
    return rows.map(({ created_at, roles, ...token }) => ({
      ...token,
      roles: JSON.parse(roles),
      createdAt: new Date(created_at).toISOString(),
    }));
  }

  async revokeToken(id: string): Promise<void> {
    const { numDeletedRows } = await this.sql.deleteFrom('tokens').where('id', '=', id).executeTakeFirstOrThrow();
    if (numDeletedRows === 0n) {
      throw new LedgerunError('not_found', 'There is no such token. `ledgerun tokens list` shows their ids.');
    }
  }

  async idOf(tenant: string, nameOrId: string): Promise<string | undefined> {
    const query = this.sql.selectFrom('people').select('id').where('tenant', '=', tenant);
    return (await query.where((is) => is('id', '=', nameOrId).or('name', '=', nameOrId)).executeTakeFirst())?.id;
  }

  async name({ kind, id }: Actor): Promise<NamedActor> {
    if ((kind === 'person' || kind === 'service') && !this.names.has(id)) {
      const row = await this.sql.selectFrom('people').select('name').where('id', '=', id).executeTakeFirst();
      if (row) this.names.set(id, row.name);
    }
    return { kind, id, name: this.names.get(id) ?? id };
  }

  private tokens() {
    return this.sql
      .selectFrom('tokens')
      .innerJoin('people', 'people.id', 'person_id')
      .select(['tenant', 'name', 'kind', 'roles']);
  }
}

export function actorOf({ kind, id }: Caller): Actor {
  return { kind, id };
}

function claims(token: string, { id, tenant, name, kind, roles }: Caller): string {
  return JSON.stringify([token, id, tenant, name, kind, roles]);
}
