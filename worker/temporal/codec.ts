import { fileURLToPath } from 'node:url';
import type { DataConverter, Payload, PayloadCodec, SerializationContext } from '@temporalio/common';
import proto from '@temporalio/proto';
import { LRUCache } from 'lru-cache';
import { isRunId } from '../../core/protocol.js';
import type { Run } from '../../trail/journal/run-cache.js';
import { decrypt, encrypt } from '../../trail/keys/crypto.js';
import type { Trail } from '../../trail/trail.js';

const { Payload: PayloadProto } = proto.temporal.api.common.v1;
export const FAILURE_CONVERTER = fileURLToPath(new URL('../../workflows/failure-converter.js', import.meta.url));

const INLINE = 'binary/ledgerun-encrypted';
const STORED = 'binary/ledgerun-stored';
const MAX_INLINE_BYTES = 16 * 1024;

const text = (bytes: Uint8Array | null | undefined): string => Buffer.from(bytes ?? []).toString();

/**
 * Encrypts what a run's own workflow passes through Temporal, under that run's key, and keeps a large value in the
 * trail with only its digest in history. The built-in loop passes no values, and other workflows are not ours.
 */
class RunCodec implements PayloadCodec {
  private readonly keys = new LRUCache<string, { key?: Buffer }>({ max: 10_000 });

  constructor(private readonly trail: Trail) {}

  async encode(payloads: Payload[], context?: SerializationContext): Promise<Payload[]> {
    const runId = context && 'workflowId' in context ? context.workflowId : undefined;
    const key = isRunId(runId) && payloads.length > 0 ? await this.keyOf(runId) : undefined;
    if (!key || !runId) return payloads;
    return Promise.all(
      payloads.map(async (payload) => {
        const bytes = Buffer.from(PayloadProto.encode(payload).finish());
        const metadata = (encoding: string) => ({ encoding: Buffer.from(encoding), run: Buffer.from(runId) });
        if (bytes.length <= MAX_INLINE_BYTES) return { metadata: metadata(INLINE), data: encrypt(key, runId, bytes) };
        const ref = await this.trail.journal.write(runId, (run) => run.store(bytes.toString('base64'), 'transcript'));
        return { metadata: metadata(STORED), data: Buffer.from(JSON.stringify(ref)) };
      }),
    );
  }

  /** Each payload names its run, since a replay or a child's parent decodes it in another context. */
  decode(payloads: Payload[]): Promise<Payload[]> {
    return Promise.all(
      payloads.map(async (payload) => {
        const [encoding, runId] = [text(payload.metadata?.encoding), text(payload.metadata?.run)];
        if (encoding === INLINE)
          return PayloadProto.decode(
            decrypt((await this.keyOf(runId)) as Buffer, runId, Buffer.from(payload.data ?? [])),
          );
        if (encoding !== STORED) return payload;
        return PayloadProto.decode(
          Buffer.from(await this.trail.content.read<string>(runId, JSON.parse(text(payload.data))), 'base64'),
        );
      }),
    );
  }

  /** A store that is down throws, so that nothing is ever sent in the clear for want of a key. */
  private async keyOf(runId: string): Promise<Buffer | undefined> {
    let entry = this.keys.get(runId);
    if (!entry) {
      const pick = ({ state, keys }: Run) => ({ key: state.start.data.workflow ? keys.transcript.cipher : undefined });
      entry = await this.trail.journal.read(runId, (_, run) => pick(run));
      this.keys.set(runId, entry);
    }
    return entry.key;
  }
}

/** For a worker, and for a Temporal client that signals or queries a run's own workflow. */
export function dataConverterOf(trail: Trail): DataConverter {
  return { payloadCodecs: [new RunCodec(trail)], failureConverterPath: FAILURE_CONVERTER };
}
