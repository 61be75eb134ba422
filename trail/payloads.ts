import type { Payload, PayloadCodec, SerializationContext } from '@temporalio/common';
import proto from '@temporalio/proto';
import { isRunId } from '../core/protocol.js';
import { decrypt, encrypt, sha256 } from './keys/crypto.js';
import { outlast } from './store/outage.js';
import type { Trail } from './trail.js';

const { Payload: PayloadProto } = proto.temporal.api.common.v1;

const INLINE = 'binary/ledgerun-encrypted';
const STORED = 'binary/ledgerun-stored';
const MAX_INLINE_BYTES = 16 * 1024;

const text = (bytes: Uint8Array | null | undefined): string => Buffer.from(bytes ?? []).toString();

const isFailure = ({ data }: Payload): boolean => /^\{"message":.*"stack_trace":/s.test(text(data));
const WITHHELD: Payload = {
  metadata: { encoding: Buffer.from('json/plain') },
  data: Buffer.from(
    JSON.stringify({ message: "The run's key cannot be read. Run `ledgerun verify`.", stack_trace: '' }),
  ),
};

/** The run under whose key a payload is, if it is one of ours. */
export function runOfPayload({ metadata }: Payload): string | undefined {
  return [INLINE, STORED].includes(text(metadata?.encoding)) ? text(metadata?.run) : undefined;
}

/**
 * Encrypts what a run's own workflow passes through Temporal, under that run's key, and keeps a large value in the
 * trail with only its digest in history. The built-in loop passes no values, and other workflows are not ours.
 */
export class RunCodec implements PayloadCodec {
  constructor(private readonly trail: Trail) {}

  /** Nothing is ever sent in the clear for want of a key. */
  async encode(payloads: Payload[], context?: SerializationContext): Promise<Payload[]> {
    if (context?.type !== 'activity') return this.encrypt(payloads, context);
    // The SDK stops the whole worker if an activity's failure cannot be encoded, and repeats one whose result cannot.
    return outlast(() => this.encrypt(payloads, context)).catch((error: unknown) =>
      payloads.every(isFailure) ? payloads.map(() => WITHHELD) : Promise.reject(error),
    );
  }

  private async encrypt(payloads: Payload[], context: SerializationContext | undefined): Promise<Payload[]> {
    const runId = context && 'workflowId' in context ? context.workflowId : undefined;
    const run = isRunId(runId) && payloads.length > 0 ? await this.trail.journal.peek(runId) : undefined;
    if (!run?.state.start.data.workflow || !runId) return payloads;
    return Promise.all(
      payloads.map(async (payload) => {
        const bytes = Buffer.from(PayloadProto.encode(payload).finish());
        const metadata = (encoding: string) => ({
          encoding: Buffer.from(encoding),
          run: Buffer.from(runId),
          ...positionOf(payload),
        });
        if (bytes.length <= MAX_INLINE_BYTES)
          return { metadata: metadata(INLINE), data: encrypt(run.keys.transcript.cipher, runId, bytes) };
        const ref = await this.trail.journal.write(runId, (writer) =>
          writer.store(bytes.toString('base64'), 'transcript'),
        );
        return { metadata: metadata(STORED), data: Buffer.from(JSON.stringify(ref)) };
      }),
    );
  }

  /** Each payload names its run, since a replay or a child's parent decodes it in another context. */
  decode(payloads: Payload[]): Promise<Payload[]> {
    return Promise.all(
      payloads.map(async (payload) => {
        const runId = runOfPayload(payload);
        if (runId === undefined) return payload;
        const { cipher } = (await this.trail.journal.peek(runId)).keys.transcript;
        if (text(payload.metadata?.encoding) === INLINE)
          return PayloadProto.decode(decrypt(cipher, runId, Buffer.from(payload.data ?? [])));
        const ref = JSON.parse(text(payload.data));
        // Else whoever can ask for a decoding could name any content of the run.
        if (!ref.transcript) throw new Error('The payload points to content that is no payload.');
        return PayloadProto.decode(Buffer.from(await this.trail.content.read<string>(runId, ref), 'base64'));
      }),
    );
  }
}

export type PayloadDecoder = PayloadCodec['decode'];

/** Each encrypted payload's JSON, or null for none, by the hash of its data. Other bytes cannot be masked, and are left out. */
export async function decodedIn(
  trail: Trail,
  value: unknown,
  mask: (json: string) => string,
): Promise<Record<string, string | null>> {
  const find = (node: unknown): Payload[] =>
    typeof node !== 'object' || node === null || node instanceof Uint8Array
      ? []
      : 'metadata' in node && 'data' in node
        ? [node as Payload]
        : Object.values(node).flatMap(find);
  const decoded: Record<string, string | null> = {};
  for (const payload of find(value).filter(runOfPayload)) {
    // A child's may be erased.
    const [plain] = await new RunCodec(trail).decode([payload]).catch(() => []);
    const encoding = text(plain?.metadata?.encoding);
    if (encoding === 'json/plain' || encoding === 'binary/null')
      decoded[sha256(Buffer.from(payload.data ?? []))] = encoding === 'json/plain' ? mask(text(plain?.data)) : null;
  }
  return decoded;
}

export function decoderOf(decoded: Record<string, string | null>): PayloadDecoder {
  return async (payloads) =>
    payloads.map((payload) => {
      const json = decoded[sha256(Buffer.from(payload.data ?? []))];
      if (json === undefined)
        throw new Error('The export lacks one of its payloads. Export it with --content, or replay it on the store.');
      return {
        metadata: { encoding: Buffer.from(json === null ? 'binary/null' : 'json/plain') },
        data: Buffer.from(json ?? ''),
      };
    });
}

/** The journal position in a payload stays readable, so that an auditor without keys can check history against journal. */
function positionOf({ metadata, data }: Payload): { at?: Buffer } {
  const json = text(metadata?.encoding) === 'json/plain' ? text(data) : '';
  const { seq, hash } = (json.includes('"at":{') && JSON.parse(json).at) || {};
  return Number.isInteger(seq) && /^[0-9a-f]{64}$/.test(hash) ? { at: Buffer.from(JSON.stringify({ seq, hash })) } : {};
}
