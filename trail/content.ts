import { LRUCache } from 'lru-cache';
import { LedgerunError } from '../core/errors.js';
import type { ContentRef } from '../core/schemas/fields.js';
import { decrypt, encrypt, fewRandomBytes, sha256 } from './keys/crypto.js';
import type { DataKey, Keyring } from './keys/keyring.js';
import { type Sql, slices } from './store/database.js';
import type { Tables } from './store/tables.js';

/** `evidence` is what decisions and writes rest on; `transcript` is the rest. Each has its own key in each run. */
export const retentions = ['evidence', 'transcript'] as const;
export type Retention = (typeof retentions)[number];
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
    ref: { digest, bytes: salted.length - SALT_BYTES },
    row: { run_id: runId, digest, retention, sealed: encrypt(key.cipher, runId, salted) },
  };
}

/** Throws unless the row holds what its digest names. */
export function openContent(key: DataKey, { run_id, digest, sealed }: ContentRow): string {
  const salted = decrypt(key.cipher, run_id, sealed);
  if (sha256(salted) !== digest) throw new Error('The digest differs.');
  return salted.toString('utf8', SALT_BYTES);
}

/** Reads content, which is always JSON. What this process wrote or read lately costs no query. */
export class ContentStore {
  private readonly recent = new LRUCache<string, string>({
    maxSize: CACHE_CHARS,
    maxEntrySize: CACHE_CHARS / 8,
    sizeCalculation: (json) => json.length + 200,
  });

  constructor(
    private readonly sql: Sql,
    private readonly keyring: Keyring,
  ) {}

  remember(runId: string, digest: string, json: string): void {
    this.recent.set(runId + digest, json);
  }

  async read<T = unknown>(runId: string, ref: ContentRef): Promise<T> {
    return JSON.parse(await this.readJson(runId, ref)) as T;
  }

  async readOptional<T = unknown>(runId: string, ref: ContentRef | undefined): Promise<T | undefined> {
    return ref && this.read<T>(runId, ref);
  }

  async readJson(runId: string, ref: ContentRef): Promise<string> {
    return this.recent.get(runId + ref.digest) ?? ((await this.readAll(runId, [ref]))[0] as string);
  }

  /** The JSON of each reference, in order. */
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
    const { found } = await this.load(runId, digests);
    return { found, lost: new Set(digests.filter((digest) => !found.has(digest))) };
  }

  private async load(runId: string, digests: string[]): Promise<{ found: Map<string, string>; changed: string[] }> {
    const [found, changed] = [new Map<string, string>(), [] as string[]];
    const keys =
      digests.length > 0 ? await this.sql.selectFrom('keys').selectAll().where('owner', '=', runId).execute() : [];
    const opened = new Map<string, DataKey>();
    for (const wanted of slices(digests)) {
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
          found.set(row.digest, openContent(opened.get(row.retention) as DataKey, row));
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
