import { sortedKeys } from '../../core/json.js';
import type { Sql } from '../store/database.js';
import { hmac } from './crypto.js';
import type { DataKey, Keyring } from './keyring.js';

/** Makes digests that match across a tenant's runs, and tell an outsider nothing. */
export type TenantDigest = (purpose: string, text: string) => string;

/** The same for the same arguments, whatever the order of their keys. */
export function digestOfValue(digest: TenantDigest, purpose: string, value: unknown): string {
  return digest(purpose, JSON.stringify(value, sortedKeys) ?? '');
}

/** Stands in the journal for the name of an artifact, a document, a check or a target. */
export function nameDigest(digest: TenantDigest, name: string): string {
  return digest('name', name).slice(0, 32);
}

export class TenantKeys {
  private readonly keys = new Map<string, DataKey>();

  constructor(
    private readonly sql: Sql,
    private readonly keyring: Keyring,
  ) {}

  async digester(tenant: string): Promise<TenantDigest> {
    const key = this.keys.get(tenant) ?? (await this.load(tenant));
    return (purpose, text) => hmac(key.digest, purpose, text);
  }

  private async load(tenant: string): Promise<DataKey> {
    const { row } = this.keyring.createKey(`tenant:${tenant}`, 'tenant');
    await this.sql
      .insertInto('keys')
      .values(row)
      .onConflict((conflict) => conflict.doNothing())
      .execute();
    const stored = await this.sql
      .selectFrom('keys')
      .selectAll()
      .where('owner', '=', row.owner)
      .executeTakeFirstOrThrow();
    const key = this.keyring.unwrap(stored);
    this.keys.set(tenant, key);
    return key;
  }
}
