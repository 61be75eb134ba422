import { LRUCache } from 'lru-cache';
import { LedgerunError } from '../core/errors.js';
import type { ContentRef } from '../core/schemas/fields.js';
import { type Retention, retentionOf, retentions } from '../core/state/retention.js';
import { decrypt, encrypt, fewRandomBytes, sha256 } from './keys/crypto.js';
import type { DataKey, Keyring } from './keys/keyring.js';
import { type Sql, slices } from './store/database.js';
import type { Tables } from './store/tables.js';

export { type Retention, retentionOf, retentions };
export type ContentRow = Tables['content'];

const SALT_BYTES = 16;
const CACHE_CHARS = 32 * 1024 * 1024;

export function sealContent(
  runId: string,
  retention: Retention,
  key: DataKey,
  json: string,
): { ref: ContentRef; row: ContentRow } {
  const salted = Buffer.concat([fewRandomBytes(SALT_BYTES), Buffer.from(json)]);
  const digest = sha256(salted);
  return {
    ref: { digest, bytes: salted.length - SALT_BYTES, ...(retention === 'transcript' && { transcript: true }) },
    row: { run_id: runId, digest, retention, sealed: encrypt(key.cipher, runId, salted) },
  };
}

/** Throws unless the row holds what its digest names. */
export function openContent(key: DataKey, { run_id, digest, sealed }: ContentRow): Buffer {
  const salted = decrypt(key.cipher, run_id, sealed);
  if (sha256(salted) !== digest) throw new Error('The digest differs.');
  return salted;
}

const jsonOf = (salted: Buffer): string => salted.toString('utf8', SALT_BYTES);

/** Reads content, which is always JSON. */
export abstract class ContentReader {
  /** The JSON of each reference, in order. */
  abstract readAll(runId: string, refs: ContentRef[]): Promise<string[]>;

  async readJson(runId: string, ref: ContentRef): Promise<string> {
    return (await this.readAll(runId, [ref]))[0] as string;
  }

  async read<T = unknown>(runId: string, ref: ContentRef): Promise<T> {
    return JSON.parse(await this.readJson(runId, ref)) as T;
  }

  async readOptional<T = unknown>(runId: string, ref: ContentRef | undefined): Promise<T | undefined> {
    return ref && this.read<T>(runId, ref);
  }
}

/** What this process wrote or read lately costs no query. */
export class ContentStore extends ContentReader {
  private readonly recent = new LRUCache<string, string>({
    maxSize: CACHE_CHARS,
    maxEntrySize: CACHE_CHARS / 8,
    sizeCalculation: (json) => json.length + 200,
  });

  constructor(
    private readonly sql: Sql,
    private readonly keyring: Keyring,
  ) {
    super();
  }

  remember(runId: string, digest: string, json: string): void {
    this.recent.set(runId + digest, json);
  }

  override async readJson(runId: string, ref: ContentRef): Promise<string> {
    return this.recent.get(runId + ref.digest) ?? super.readJson(runId, ref);
  }

  async readAll(runId: string, refs: ContentRef[]): Promise<string[]> {
    const digests = refs.map(({ digest }) => digest);
    const found = await this.find(runId, digests);
    return digests.map((digest) => found.get(digest) ?? damaged(runId, digest, 'is missing'));
  }

  /** The JSON of those digests that the run has. */
  async find(runId: string, digests: string[]): Promise<Map<string, string>> {
    const found = new Map<string, string>();
    for (const digest of digests) {
      const json = this.recent.get(runId + digest);
      if (json !== undefined) found.set(digest, json);
    }
    const { found: stored, changed } = await this.load(
      runId,
      digests.filter((digest) => !found.has(digest)),
      jsonOf,
    );
    for (const digest of changed) damaged(runId, digest, 'was changed');
    for (const [digest, json] of stored) {
      found.set(digest, json);
      this.remember(runId, digest, json);
    }
    return found;
  }

  /** What the store itself can still give, and what it cannot. */
  async salvage(runId: string, digests: string[]): Promise<{ found: Map<string, string>; lost: Set<string> }> {
    const { found } = await this.load(runId, digests, jsonOf);
    return { found, lost: new Set(digests.filter((digest) => !found.has(digest))) };
  }

  /** With the salts, so that someone else can check each digest. */
  async salted(runId: string, refs: ContentRef[]): Promise<Map<string, { salt: string; json: string }>> {
    const digests = refs.map(({ digest }) => digest);
    const { found } = await this.load(runId, digests, (salted) => ({
      salt: salted.toString('base64', 0, SALT_BYTES),
      json: jsonOf(salted),
    }));
    return new Map(
      digests.map((digest) => [digest, found.get(digest) ?? damaged(runId, digest, 'is missing or was changed')]),
    );
  }

  /** After an erasure. */
  forget(runId: string): void {
    for (const key of [...this.recent.keys()]) if (key.startsWith(runId)) this.recent.delete(key);
  }

  private async load<T>(
    runId: string,
    digests: string[],
    read: (salted: Buffer) => T,
  ): Promise<{ found: Map<string, T>; changed: string[] }> {
    const [found, changed] = [new Map<string, T>(), [] as string[]];
    const keys =
      digests.length > 0 ? await this.sql.selectFrom('keys').selectAll().where('owner', '=', runId).execute() : [];
    const opened = new Map<string, DataKey>();
    // In order, neighbours in the index are read together.
    for (const wanted of slices(digests.toSorted())) {
      for (const row of await this.sql
        .selectFrom('content')
        .selectAll()
        .where('run_id', '=', runId)
        .where('digest', 'in', wanted)
        .execute()) {
        const wrapped = keys.find(({ purpose }) => purpose === row.retention);
        try {
          if (!wrapped) continue;
          if (!opened.has(row.retention)) opened.set(row.retention, this.keyring.unwrap(wrapped));
          found.set(row.digest, read(openContent(opened.get(row.retention) as DataKey, row)));
        } catch {
          changed.push(row.digest);
        }
      }
    }
    return { found, changed };
  }
}

function damaged(runId: string, digest: string, problem: string): never {
  throw new LedgerunError('tampered', `Content ${digest} of ${runId} ${problem}. Run \`ledgerun verify\`.`);
}
