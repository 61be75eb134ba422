import { isLedgerunError, LedgerunError } from '../../core/errors.js';
import type { Payloads } from '../../core/schemas/trust.js';
import { RunCodec, runOfPayload } from '../../trail/payloads.js';
import { ERASED, Viewer } from '../access/viewer.js';
import { type Context, readRun } from '../context.js';

type Encoded = Payloads['payloads'][number];

const JSON_PLAIN = { encoding: Buffer.from('json/plain').toString('base64') };

/** For Temporal's own UI and CLI. Each payload is a read of its run's content, like any other. */
export async function decodePayloads(context: Context, { payloads }: Payloads): Promise<Payloads> {
  const codec = new RunCodec(context.trail);
  const viewers = new Map<string, Promise<Viewer>>();
  const shown = (json: string): Encoded => ({ metadata: JSON_PLAIN, data: Buffer.from(json).toString('base64') });
  const decode = async (given: Encoded): Promise<Encoded> => {
    const metadata = Object.fromEntries(
      Object.entries(given.metadata ?? {}).map(([name, value]) => [name, Buffer.from(value, 'base64')]),
    );
    const payload = { metadata, data: Buffer.from(given.data ?? '', 'base64') };
    const runId = runOfPayload(payload);
    if (runId === undefined) return given;
    if (!viewers.has(runId))
      viewers.set(
        runId,
        readRun(context, runId, (run) => new Viewer(context, run).requireReader()),
      );
    const viewer = (await viewers.get(runId)) as Viewer;
    if (viewer.run.erased.has('transcript')) return shown(JSON.stringify(ERASED));
    const mask = await viewer.open();
    const [plain] = await codec.decode([payload]).catch((error: unknown) => {
      throw isLedgerunError(error) && error.code === 'unavailable'
        ? error
        : new LedgerunError('invalid', `A payload is not one that ${runId} wrote.`);
    });
    const [encoding, data] = [plain?.metadata?.encoding, plain?.data].map((bytes) => Buffer.from(bytes ?? [])) as [
      Buffer,
      Buffer,
    ];
    if (String(encoding) === 'json/plain') return shown(mask(String(data)));
    // Other bytes cannot be masked.
    return context.reveal || data.length === 0
      ? { metadata: { encoding: encoding.toString('base64') }, data: data.toString('base64') }
      : given;
  };
  return { payloads: await Promise.all(payloads.map(decode)) };
}
