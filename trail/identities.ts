import { randomBytes } from 'node:crypto';
import { LedgerunError } from '../core/errors.js';
import type { Actor } from '../core/schemas/events.js';
import type { NamedActor } from '../core/schemas/views.js';
import { newId } from './ids.js';
import type { Keyring } from './keys/keyring.js';
import type { Sql } from './store/database.js';
import type { Tables } from './store/tables.js';

/** Someone who has shown a token. */
export type Caller = Tables['people'];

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
  async createToken(who: Omit<Caller, 'id'>): Promise<string> {
    const caller = await this.sql
      .insertInto('people')
      .values({ id: newId('usr'), ...who })
      .onConflict((conflict) => conflict.columns(['tenant', 'name']).doUpdateSet({ name: who.name }))
      .returningAll()
      .executeTakeFirstOrThrow();
    const id = newId('tok');
    const token = `${id}.${randomBytes(32).toString('base64url')}`;
    const mac = this.keyring.mac('token', claims(token, caller));
    await this.sql.insertInto('tokens').values({ id, person_id: caller.id, created_at: Date.now(), mac }).execute();
    return token;
  }

  async authenticate(token: string): Promise<Caller | undefined> {
    const row = await this.tokens()
      .select(['people.id', 'mac'])
      .where('tokens.id', '=', token.split('.')[0] as string)
      .executeTakeFirst();
    if (!row) return undefined;
    const { mac, ...caller } = row;
    return this.keyring.hasMac('token', claims(token, caller), mac) ? caller : undefined;
  }

  async listTokens(): Promise<TokenInfo[]> {
    const rows = await this.tokens().select(['tokens.id', 'created_at']).orderBy('tokens.id').execute();
    return rows.map(({ created_at, ...token }) => ({ ...token, createdAt: new Date(created_at).toISOString() }));
  }

  async revokeToken(id: string): Promise<void> {
    const { numDeletedRows } = await this.sql.deleteFrom('tokens').where('id', '=', id).executeTakeFirstOrThrow();
    if (numDeletedRows === 0n) {
      throw new LedgerunError('not_found', 'There is no such token. `ledgerun tokens list` shows their ids.');
    }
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
      .select(['tenant', 'name', 'kind']);
  }
}

export function actorOf({ kind, id }: Caller): Actor {
  return { kind, id };
}

function claims(token: string, { id, tenant, name, kind }: Caller): string {
  return JSON.stringify([token, id, tenant, name, kind]);
}
