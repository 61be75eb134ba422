import { ContentStore } from './content.js';
import { Outbox } from './coordination/outbox.js';
import { Presence } from './coordination/presence.js';
import { Texts } from './coordination/texts.js';
import { Identities } from './identities.js';
import { Journal } from './journal/journal.js';
import { openKeyring } from './keys/key-file.js';
import type { Keyring } from './keys/keyring.js';
import { TenantKeys } from './keys/tenant-keys.js';
import { CallQueries } from './queries/calls.js';
import { Queries } from './queries/queries.js';
import { MerkleLog } from './seal/log.js';
import { cannotOpen } from './store/cannot-open.js';
import { type Database, openDatabase } from './store/database.js';
import { migrate } from './store/migrations.js';

export interface TrailLocation {
  /** A `postgres://` URL, or the path of an SQLite file. */
  database: string;
  keyFile: string;
}

/** An open store with its keys. */
export class Trail {
  readonly content: ContentStore;
  readonly journal: Journal;
  readonly queries: Queries;
  readonly outbox: Outbox;
  readonly identities: Identities;
  readonly texts: Texts;
  readonly log: MerkleLog;
  readonly calls: CallQueries;
  readonly presence: Presence;
  readonly tenantKeys: TenantKeys;

  private constructor(
    readonly database: Database,
    readonly keyring: Keyring,
    /** Tells this store from every other. */
    readonly id: string,
  ) {
    this.content = new ContentStore(database.sql, keyring);
    this.journal = new Journal(database, keyring, this.content);
    this.queries = new Queries(database);
    this.outbox = new Outbox(database);
    this.identities = new Identities(database.sql, keyring, this.journal);
    this.calls = new CallQueries(database.sql);
    this.presence = new Presence(database);
    this.log = new MerkleLog(database, keyring, id);
    this.texts = new Texts(database);
    this.tenantKeys = new TenantKeys(database.sql, keyring);
  }

  static async open(location: TrailLocation): Promise<Trail> {
    let database: Database | undefined;
    try {
      database = await openDatabase(location.database);
      await migrate(database);
      const { keyring, storeId } = await openKeyring(database, location.keyFile);
      return new Trail(database, keyring, storeId);
    } catch (error) {
      await database?.sql.destroy();
      throw cannotOpen(database?.name ?? location.database, error);
    }
  }

  async close(): Promise<void> {
    await this.texts.close();
    await this.journal.idle();
    await this.database.sql.destroy();
  }
}
