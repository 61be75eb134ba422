import { hash } from 'node:crypto';
import { EVENT_VERSION } from '../../core/schemas/event.js';
import type { JournalEvent } from '../../core/schemas/events.js';
import type { ContentRef } from '../../core/schemas/fields.js';
import type { ExportVerification } from '../../core/schemas/trust.js';
import { leafOf } from '../seal/leaf.js';
import { provesInclusion, type Tree } from '../seal/merkle.js';
import type { ExportLine } from './format.js';

export class Fault extends Error {
  constructor(
    problem: string,
    readonly seq?: number,
  ) {
    super(problem);
  }
}

/** Half of each hash is kept for the histories to be checked against. That is 16 MB for a million events. */
const KEPT_BYTES = 16;
const PER_BLOCK = 4096;
const ENDS = new Set(['run.completed', 'run.failed', 'run.revoked']);

/** One run's part of an export. */
export class ChainCheck {
  readonly children: string[] = [];
  private last: JournalEvent | undefined;
  private lastHash: string | null = null;
  private readonly hashes: Buffer[] = [];
  private hasEnded = false;
  private histories = 0;

  constructor(
    readonly runId: string,
    private readonly totals: ExportVerification,
  ) {}

  event(bytes: Buffer): void {
    const seq = (this.last?.seq ?? 0) + 1;
    let event: JournalEvent;
    try {
      event = JSON.parse(bytes.toString());
    } catch {
      throw new Fault(`Event ${seq} is not JSON.`, seq);
    }
    if (event?.runId !== this.runId || event.seq !== seq)
      throw new Fault(`Event ${seq} is missing or out of place.`, seq);
    const childId = event.type === 'child.started' ? event.data?.childId : '';
    if (typeof event.v !== 'number' || typeof childId !== 'string') throw new Fault(`Event ${seq} is malformed.`, seq);
    if (event.v > EVENT_VERSION) throw new Fault(`Event ${seq} has format ${event.v}. Upgrade ledgerun.`, seq);
    if (event.prev !== this.lastHash)
      throw new Fault(
        `Event ${Math.max(1, seq - 1)} was changed, or the link to it in the next.`,
        Math.max(1, seq - 1),
      );
    this.last = event;
    this.lastHash = hash('sha256', bytes);
    if ((seq - 1) % PER_BLOCK === 0) this.hashes.push(Buffer.allocUnsafe(PER_BLOCK * KEPT_BYTES));
    this.hashes.at(-1)?.write(this.lastHash, ((seq - 1) % PER_BLOCK) * KEPT_BYTES, KEPT_BYTES, 'hex');
    if (event.type === 'child.started') this.children.push(childId);
    this.hasEnded ||= ENDS.has(event.type);
    this.totals.events++;
  }

  content(line: Extract<ExportLine, { $: 'content' | 'masked' }>): Promise<void> | undefined {
    const event = this.last as JournalEvent;
    const refs = Object.values(event.content ?? {}) as (ContentRef | null)[];
    const isWhole =
      line.$ === 'content' &&
      hash('sha256', Buffer.concat([Buffer.from(line.salt, 'base64'), Buffer.from(line.json)])) === line.digest;
    const ref = refs.find((one) => one?.digest === line.digest);
    if (!ref) throw new Fault(`Event ${event.seq} does not name the content that follows it.`, event.seq);
    if (line.$ === 'content' && (!isWhole || Buffer.byteLength(line.json) !== ref.bytes))
      throw new Fault(`The content of event ${event.seq} was changed.`, event.seq);
    if (event.type === 'history.archived' && isWhole) return this.history(line.json, event.seq, event.data?.events);
    this.totals[line.$]++;
    return undefined;
  }

  seal({ run, seq, index, proof }: Extract<ExportLine, { $: 'seal' }>, tree: Tree): void {
    const last = this.last?.seq as number;
    if (run !== this.runId || seq !== last)
      throw new Fault(`The seal is of event ${seq}, and the last one here is ${last}.`, Math.min(seq, last + 1));
    const leaf = leafOf({ run_id: run, seq, hash: this.lastHash as string });
    if (
      !provesInclusion(
        leaf,
        index,
        proof.map((one) => Buffer.from(one, 'base64')),
        tree,
      )
    )
      throw new Fault(
        'These events are not the ones that were sealed. The last was changed, or the chain was made anew.',
        seq,
      );
    this.totals.runs++;
    this.totals.finished &&= this.hasEnded;
    if (this.histories === 0) this.totals.withoutHistory.push(run);
  }

  /** Temporal's record and ours attest each other. */
  private async history(json: string, seq: number, count: number): Promise<void> {
    const { positionsIn } = await import('./history.js');
    let found: ReturnType<typeof positionsIn>;
    try {
      found = positionsIn(json);
    } catch {
      throw new Fault(`The history of event ${seq} cannot be read.`, seq);
    }
    if (found.events !== count)
      throw new Fault(`The history of event ${seq} has ${found.events} events, and not ${JSON.stringify(count)}.`, seq);
    for (const at of found.positions) {
      const offset = ((at.seq - 1) % PER_BLOCK) * KEPT_BYTES;
      const kept =
        at.seq <= seq
          ? this.hashes[Math.floor((at.seq - 1) / PER_BLOCK)]?.toString('hex', offset, offset + KEPT_BYTES)
          : undefined;
      if (!kept || !at.hash.startsWith(kept))
        throw new Fault(`Temporal's history saw another event ${at.seq} than the journal has.`, at.seq);
    }
    this.histories++;
    this.totals.histories++;
    this.totals.positions += found.positions.length;
  }
}
