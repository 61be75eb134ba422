import { createHash } from 'node:crypto';
import { LedgerunError } from '../../core/errors.js';
import type { JournalEvent } from '../../core/schemas/events.js';
import type { ContentRef } from '../../core/schemas/fields.js';
import { isErased } from '../../core/state/retention.js';
import { BrokenChain, openEvent } from '../journal/chain.js';
import { leafOf } from '../seal/leaf.js';
import type { Sealed } from '../seal/log.js';
import { consistencyPath, inclusionPath, provesInclusion } from '../seal/merkle.js';
import { signNote } from '../seal/notes.js';
import { breathe } from '../store/database.js';
import type { Trail } from '../trail.js';
import { EXPORT_VERSION, endText, lineOf } from './format.js';

export interface ExportOptions {
  /** The sizes of earlier checkpoints that the auditor holds. */
  since: number[];
  /** Gives what masks a run's content. Without it, the only content is the archived histories. */
  maskOf?(runId: string): Promise<(json: string) => string>;
}

const EVENTS_PER_PAGE = 500;
const PAGE_BYTES = 8 * 2 ** 20;

/** A run and its descendants, as far as they are sealed, which is up to now. Throws before its first piece if it cannot begin. */
export async function exportRun(trail: Trail, runId: string, options: ExportOptions): Promise<AsyncGenerator<string>> {
  const { log } = trail;
  await log.seal();
  const checkpoint = await log.checkpoint();
  const opening = [
    lineOf({
      $: 'export',
      version: EXPORT_VERSION,
      run: runId,
      exportedAt: new Date().toISOString(),
      checkpoint: checkpoint.note,
    }),
  ];
  for (const size of new Set(options.since)) {
    if (size > checkpoint.size)
      throw new LedgerunError(
        'conflict',
        `The log has ${checkpoint.size} leaves, and your checkpoint ${size}. It has been rolled back, or that is another log's.`,
      );
    if (size > 0)
      opening.push(
        lineOf({ $: 'consistency', size, proof: base64(await log.roots(consistencyPath(size, [0, checkpoint.size]))) }),
      );
  }

  return (async function* () {
    const whole = createHash('sha256').update(opening.join(''));
    yield opening.join('');
    const runs = [runId];
    for (const id of runs) {
      for await (const piece of chainOf(trail, id, checkpoint, options, runs)) {
        whole.update(piece);
        yield piece;
      }
    }
    yield lineOf({ $: 'end', note: signNote(endText(whole.digest('hex')), log.signers) });
  })();
}

async function* chainOf(
  trail: Trail,
  runId: string,
  checkpoint: Sealed,
  { maskOf }: ExportOptions,
  runs: string[],
): AsyncGenerator<string> {
  const { log, keyring, queries, journal, content } = trail;
  const leaf = await log.lastLeaf(runId, checkpoint.size);
  const proof = leaf ? await log.roots(inclusionPath(leaf.place, [0, checkpoint.size])) : [];
  if (!leaf || !provesInclusion(leafOf(leaf), leaf.place, proof, checkpoint))
    throw new BrokenChain(runId, leaf?.seq ?? 1, 'is not in the Merkle log');
  const [state, mask] = await Promise.all([journal.read(runId, (run) => run), maskOf?.(runId)]);
  const written = new Set<string>();
  const wantedOf = ({ type, content: refs }: JournalEvent): ContentRef[] =>
    mask || type === 'history.archived'
      ? (Object.values(refs) as ContentRef[]).filter(
          (ref) => !isErased(state, ref) && !written.has(ref.digest) && written.add(ref.digest),
        )
      : [];

  for (let last: { seq: number; hash: string | null } = { seq: 0, hash: null }; last.seq < leaf.seq;) {
    await breathe();
    const rows = await queries.events(runId, last.seq, Math.min(EVENTS_PER_PAGE, leaf.seq - last.seq));
    if (rows.length === 0) throw new BrokenChain(runId, last.seq + 1, 'is missing');
    const page: { body: string; isHistory: boolean; refs: ContentRef[] }[] = [];
    for (let bytes = 0, row = rows.shift(); row; row = bytes < PAGE_BYTES ? rows.shift() : undefined) {
      const event = openEvent(keyring, row, last.seq + 1, last.hash);
      if (event.type === 'child.started') runs.push(event.data.childId);
      if (row.seq === leaf.seq && row.hash !== leaf.hash)
        throw new BrokenChain(runId, row.seq, 'is not the one that was sealed');
      const refs = wantedOf(event);
      page.push({ body: row.body, isHistory: event.type === 'history.archived', refs });
      bytes += refs.reduce((sum, ref) => sum + ref.bytes, 0);
      last = row;
    }
    const pieces = await content.salted(
      runId,
      page.flatMap(({ refs }) => refs),
    );
    const contentLine = ({ digest }: ContentRef, isHistory: boolean): string => {
      const { salt, json } = pieces.get(digest) as { salt: string; json: string };
      const shown = isHistory ? json : (mask?.(json) as string);
      return lineOf(shown === json ? { $: 'content', digest, salt, json } : { $: 'masked', digest, json: shown });
    };
    yield page
      .map(({ body, isHistory, refs }) => `${body}\n${refs.map((ref) => contentLine(ref, isHistory)).join('')}`)
      .join('');
    for (const { digest } of mask && state.start.data.workflow
      ? page.flatMap(({ isHistory, refs }) => (isHistory ? refs : []))
      : [])
      yield await payloadsLine(trail, pieces.get(digest)?.json as string, mask as NonNullable<typeof mask>);
  }
  yield lineOf({ $: 'seal', run: runId, seq: leaf.seq, index: leaf.place, proof: base64(proof) });
}

/** So that a workflow of one's own can be replayed without the store's keys. */
async function payloadsLine(trail: Trail, history: string, mask: (json: string) => string): Promise<string> {
  const [{ historyIn }, { decodedIn }] = await Promise.all([import('./history.js'), import('../payloads.js')]);
  return lineOf({ $: 'payloads', decoded: await decodedIn(trail, historyIn(history), mask) });
}

function base64(hashes: Buffer[]): string[] {
  return hashes.map((hash) => hash.toString('base64'));
}
