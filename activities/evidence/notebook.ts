import type { z } from 'zod';
import {
  artifactRecord,
  checkRecord,
  mutationRecord,
  type RecordKeeping,
  retrievalRecord,
} from '../../core/definitions/evidence.js';
import { check } from '../../core/definitions/schema.js';
import { messageOf } from '../../core/errors.js';
import { isCut } from '../../core/evidence/verdicts.js';
import { cut } from '../../core/json.js';
import { limits } from '../../core/limits.js';
import type { ContentRef } from '../../core/schemas/fields.js';
import type { Operation, RunState } from '../../core/state/run.js';
import { newId } from '../../trail/ids.js';
import type { RunWriter } from '../../trail/journal/run-writer.js';
import { sha256 } from '../../trail/keys/crypto.js';
import { nameDigest, type TenantDigest } from '../../trail/keys/tenant-keys.js';
import type { Draft } from '../gate/action.js';
import { scrubJson } from '../gate/scrub.js';
import { diffOf, keep, type State, stateOf } from './states.js';

const READ_BEFORE = 100;

export function storeRecord(run: RunWriter, record: unknown): ContentRef {
  return run.storeJson(scrubJson(JSON.stringify(record)), 'evidence');
}

export function stateDigest(digest: TenantDigest, state: State | undefined): string | undefined {
  return state && digest('state', state.sha256 ?? 'absent').slice(0, 32);
}

/** Collects what one call records, until it is committed with the result. */
export class Notebook {
  readonly drafts: Draft[] = [];
  /** Why a record was refused. Throwing would put a write in doubt that has in fact been made. */
  problem: string | undefined;

  constructor(
    private readonly digest: TenantDigest,
    private readonly wayBack: () => string | null,
  ) {}

  get recording(): RecordKeeping {
    return {
      artifact: (given) => this.take(artifactRecord, given, (record) => this.artifact(record)) ?? '',
      retrieval: (given) => this.take(retrievalRecord, given, (record) => this.retrieval(record)) ?? [],
      check: (given) => this.take(checkRecord, given, (record) => this.check(record)) ?? '',
      mutation: (given) =>
        this.take(mutationRecord, given, ({ target, before, intended, after }) =>
          this.mutation(target, stateOf(before), stateOf(intended), stateOf(after)),
        ),
    };
  }

  mutation(target: string, before: State | undefined, intended: State | undefined, after: State | undefined): void {
    const [id, kept] = [newId('mut'), before && keep(before)];
    const digests = {
      before: stateDigest(this.digest, before),
      intended: stateDigest(this.digest, intended),
      after: stateDigest(this.digest, after),
    };
    const describe = (state: State | undefined): object | undefined =>
      state && { sha256: state.sha256, bytes: state.bytes.length };
    const record = {
      target,
      before: describe(before),
      intended: describe(intended),
      after: describe(after),
      diff: diffOf(before, after ?? intended),
      wayBack: this.wayBack(),
    };
    this.drafts.push((run, ids) =>
      run.append(
        'mutation.recorded',
        { id, target: this.named(target), ...ids, ...digests },
        { record: storeRecord(run, record), before: run.storeOptional(kept) },
      ),
    );
  }

  private artifact({ name, version, derivedFrom = [], ...given }: z.infer<typeof artifactRecord>): string {
    const [id, hash] = [newId('art'), hashOf(given)];
    const bytes = given.content ? Buffer.byteLength(given.content) : undefined;
    this.drafts.push((run, ids) => {
      const found =
        derivedFrom === 'read'
          ? readBefore(run.state, ids.operationId)
          : derivedFrom.map((origin) => this.resolve(run.state, origin));
      const unresolved = derivedFrom === 'read' ? [] : derivedFrom.filter((_, index) => !found[index]);
      const data = {
        id,
        name: this.named(name),
        digest: this.versioned(hash),
        derivedFrom: [...new Set(found.filter((one) => one !== undefined))],
        ...ids,
      };
      run.append('artifact.recorded', data, {
        record: storeRecord(run, { name, label: version, sha256: hash, bytes, unresolved }),
      });
    });
    return id;
  }

  private retrieval({ source, query, documents }: z.infer<typeof retrievalRecord>): string[] {
    const [id, sources] = [newId('ret'), documents.map(() => newId('src'))];
    const record = { source, query, documents: documents.map(({ name, version }) => ({ name, version })) };
    this.drafts.push((run, ids) => {
      const wasCut = isCut(run.state.operations.get(ids.operationId) as Operation);
      const listed = documents.map(({ name, whole = false }, index) => ({
        id: sources[index] as string,
        name: this.named(name),
        whole: whole && !wasCut,
      }));
      // What a card quotes is kept with the card, so the rest need last no longer than the transcript.
      const texts = run.storeJson(
        scrubJson(JSON.stringify(documents.map(({ text }) => text?.slice(0, limits.modelResultChars) ?? null))),
        'transcript',
      );
      run.append('retrieval.recorded', { id, documents: listed, ...ids }, { record: storeRecord(run, record), texts });
    });
    return sources;
  }

  private check({ artifacts, ...given }: z.infer<typeof checkRecord>): string {
    const id = newId('chk');
    const criteria = given.criteria.map(({ detail, ...criterion }) => ({
      ...criterion,
      detail: detail && cut(detail, limits.errorChars),
    }));
    const named = artifacts?.map((one) =>
      typeof one === 'string' ? { name: one, hash: undefined } : { name: one.name, hash: hashOf(one) },
    );
    this.drafts.push((run, ids) => {
      const tested = named?.map(({ name, hash }) => {
        const key = this.named(name);
        return {
          name: key,
          digest: hash === undefined ? madeByCall(run.state, key, ids.callId) : this.versioned(hash),
        };
      });
      const data = {
        id,
        name: this.named(given.name),
        passed: criteria.every(({ passed }) => passed),
        tested: tested ?? null,
        ...ids,
      };
      run.append('check.recorded', data, {
        record: storeRecord(run, { ...given, criteria, artifacts: named?.map(({ name }) => name) }),
      });
    });
    return id;
  }

  private take<T, R>(shape: z.ZodType<T>, given: unknown, draft: (record: T) => R): R | undefined {
    try {
      if (this.drafts.length >= limits.recordsPerCall)
        throw new Error(`A call makes at most ${limits.recordsPerCall} records.`);
      return draft(check(shape, given, 'A record'));
    } catch (error) {
      this.problem ??= messageOf(error);
      return undefined;
    }
  }

  /** Of a document and an artifact with one name, the later. */
  private resolve({ evidence }: RunState, origin: string): string | undefined {
    if (/^(art|src)_/.test(origin) && evidence.records.has(origin)) return origin;
    const [artifact, document] = [
      evidence.artifacts.get(this.named(origin)),
      evidence.documents.get(this.named(origin)),
    ];
    return artifact && artifact.seq > (document?.seq ?? 0) ? artifact.data.id : document?.id;
  }

  private named(name: string): string {
    return nameDigest(this.digest, name);
  }

  private versioned(hash: string | null | undefined): string | null {
    return hash ? this.digest('state', hash).slice(0, 32) : null;
  }
}

function hashOf({
  content,
  sha256: given,
}: {
  content?: string | Uint8Array | null;
  sha256?: string;
}): string | null | undefined {
  return content === undefined ? given?.toLowerCase() : content === null ? null : sha256(Buffer.from(content));
}

function readBefore({ operations, evidence }: RunState, operationId: string): string[] {
  const operation = operations.get(operationId) as Operation;
  const asked = operations.get(operation.follows ?? '') ?? operation;
  return [...evidence.documents.values()]
    .filter(({ seq }) => seq < asked.seq)
    .slice(-READ_BEFORE)
    .map(({ id }) => id);
}

function madeByCall(run: RunState, name: string, callId: string): string | null | undefined {
  const latest = run.evidence.artifacts.get(name)?.data;
  return latest?.callId === callId ? latest.digest : undefined;
}
