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
    for (const wanted of slices(digests.filter((digest) => !found.has(digest)))) {
      const rows = await this.sql
        .selectFrom('content')
        .innerJoin('keys', (join) => join.onRef('owner', '=', 'run_id').onRef('purpose', '=', 'retention'))
        .selectAll()
        .where('run_id', '=', runId)
        .where('digest', 'in', wanted)
        .execute();
      for (const row of rows) {
        try {
          found.set(row.digest, openContent(this.keyring.unwrap(row), row));
        } catch {
          damaged(runId, row.digest, 'was changed');
        }
        this.remember(runId, row.digest, found.get(row.digest) as string);
      }
    }
    return found;
  }
}

function damaged(runId: string, digest: string, problem: string): never {
  throw new LedgerunError('tampered', `Content ${digest} of ${runId} ${problem}. Run \`ledgerun verify\`.`);
}
