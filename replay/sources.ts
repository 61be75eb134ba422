import { LedgerunError } from '../core/errors.js';
import type { ContentRef } from '../core/schemas/fields.js';
import { rootOfMarks } from '../service/access/viewer.js';
import type { ExportLine } from '../trail/export/format.js';
import { verifyExport } from '../trail/export/verify.js';
import { openEvent } from '../trail/journal/chain.js';
import { noSuchRun } from '../trail/journal/transaction.js';
import { sha256 } from '../trail/keys/crypto.js';
import { decoderOf, RunCodec } from '../trail/payloads.js';
import type { Trail } from '../trail/trail.js';
import { asTree, type Link, Recording } from './recording.js';

/** Its content is as it is stored, and `mask` masks it. */
export async function fromStore(trail: Trail, runId: string): Promise<Recording> {
  const top = await treeFromStore(trail, runId);
  const rootId = await rootOfMarks(trail, top.state);
  return top.under(rootId === runId ? top : await treeFromStore(trail, rootId));
}

async function treeFromStore(trail: Trail, runId: string): Promise<Recording> {
  const links: Link[] = [];
  for (const row of await trail.queries.events(runId, 0, Number.MAX_SAFE_INTEGER))
    links.push({ event: openEvent(trail.keyring, row, links.length + 1, links.at(-1)?.hash ?? null), hash: row.hash });
  if (links[0]?.event.type !== 'run.started') throw noSuchRun(runId);
  const digests = links.flatMap(({ event }) =>
    (Object.values(event.content) as ContentRef[]).map(({ digest }) => digest),
  );
  const recording = new Recording(links, (await trail.content.salvage(runId, [...new Set(digests)])).found);
  recording.decode = (payloads) => new RunCodec(trail).decode(payloads);
  for (const id of recording.state.children.keys()) recording.children.set(id, await treeFromStore(trail, id));
  return recording;
}

/** The export must be whole. Who signed it is for `verify` to say. */
export async function fromExport(bytes: Buffer): Promise<Recording> {
  const [fault] = (await verifyExport([bytes], [])).faults;
  if (fault) throw new LedgerunError('invalid', `That is not a whole export. Line ${fault.line}: ${fault.problem}`);
  const recordings: Recording[] = [];
  const payloads: Record<string, string | null> = {};
  let [links, pieces, isMasked] = [[] as Link[], new Map<string, string>(), false];
  for (let [start, end] = [0, bytes.indexOf(10)]; end >= 0; [start, end] = [end + 1, bytes.indexOf(10, end + 1)]) {
    const text = bytes.toString('utf8', start, end);
    const line: ExportLine | (Link['event'] & { $?: undefined }) = JSON.parse(text);
    if (line.$ === undefined) links.push({ event: line, hash: sha256(text) });
    if (line.$ === 'content' || line.$ === 'masked') pieces.set(line.digest, line.json);
    if (line.$ === 'payloads') Object.assign(payloads, line.decoded);
    isMasked ||= line.$ === 'masked';
    if (line.$ !== 'seal') continue;
    recordings.push(Object.assign(new Recording(links, pieces), { isMasked, decode: decoderOf(payloads) }));
    [links, pieces, isMasked] = [[], new Map(), false];
  }
  const top = asTree(recordings);
  return top.under(top);
}
