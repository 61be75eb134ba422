import { createHash } from 'node:crypto';
import { messageOf } from '../../core/errors.js';
import { limits } from '../../core/limits.js';
import type { ExportVerification } from '../../core/schemas/trust.js';
import { provesConsistency } from '../seal/merkle.js';
import { type Checkpoint, openCheckpoint, openNote, type Verifier } from '../seal/notes.js';
import { ChainCheck, Fault } from './chain-check.js';
import { EXPORT_VERSION, type ExportLine, endText, exportLine, lineOf } from './format.js';

const [NEWLINE, RETURN, DOLLAR] = [10, 13, 36];

/** Checks an export as it streams by, with no store and no network. `earlier` are checkpoints that the log must extend. */
export async function verifyExport(
  chunks: AsyncIterable<Buffer> | Iterable<Buffer>,
  keys: Verifier[],
  earlier: Checkpoint[] = [],
): Promise<ExportVerification> {
  const check = new ExportCheck(keys.length > 0 ? keys : null, earlier);
  try {
    let [rest, restBytes]: [Buffer[], number] = [[], 0];
    for await (const chunk of chunks) {
      let start = 0;
      for (let end = chunk.indexOf(NEWLINE); end >= 0; [start, end] = [end + 1, chunk.indexOf(NEWLINE, end + 1)]) {
        const piece = chunk.subarray(start, end + 1);
        const waiting = check.take(restBytes > 0 ? Buffer.concat([...rest, piece]) : piece);
        if (restBytes > 0) [rest, restBytes] = [[], 0];
        if (waiting) await waiting;
      }
      restBytes += chunk.length - start;
      rest.push(chunk.subarray(start));
      if (restBytes > limits.exportLineBytes) throw new Fault('The next line is longer than any export has.');
      if (restBytes === 0) rest = [];
    }
    return check.finish(restBytes > 0);
  } catch (error) {
    if (error instanceof Fault) return check.failed(error);
    throw error;
  }
}

class ExportCheck {
  private readonly result: ExportVerification = {
    ...{ ok: false, intact: false, finished: true, run: null, exportedAt: null, checkpoint: null },
    ...{ runs: 0, events: 0, content: 0, masked: 0, histories: 0, positions: 0, withoutHistory: [], faults: [] },
  };
  private readonly whole = createHash('sha256');
  /** The runs whose chains are still to come. */
  private readonly expected: string[] = [];
  private checkpoint: Checkpoint | undefined;
  private chain: ChainCheck | undefined;
  private line = 0;
  private hasEnded = false;

  constructor(
    private readonly keys: Verifier[] | null,
    private unproved: Checkpoint[],
  ) {}

  /** `bytes` is a line with its newline. */
  take(bytes: Buffer): Promise<void> | undefined {
    this.line++;
    if (this.hasEnded) throw new Fault('Something follows the last line.');
    if (bytes[bytes.length - 2] === RETURN)
      throw new Fault('Its line endings were changed, as by an editor or git. Get the file as it was exported.');
    if (bytes[2] === DOLLAR || !this.checkpoint) return this.takeOwn(parse(bytes), bytes);
    this.whole.update(bytes);
    this.chain ??= this.nextChain();
    this.chain.event(bytes.subarray(0, -1));
    return undefined;
  }

  finish(isCutShort: boolean): ExportVerification {
    if (!this.hasEnded || isCutShort) {
      this.line++;
      throw new Fault(this.hasEnded ? 'Something follows the last line.' : 'The file is cut short.');
    }
    return { ...this.result, intact: true, ok: this.keys !== null };
  }

  failed({ message: problem, seq }: Fault): ExportVerification {
    return {
      ...this.result,
      finished: false,
      faults: [{ line: this.line, runId: this.chain?.runId ?? null, seq: seq ?? null, problem }],
    };
  }

  private takeOwn(line: ExportLine, bytes: Buffer): Promise<void> | undefined {
    if (line.$ !== 'end') this.whole.update(bytes);
    const { checkpoint, chain } = this;
    if (line.$ === 'export' && !checkpoint) this.begin(line);
    else if (!checkpoint) throw new Fault('It does not begin as an export does.');
    else if (line.$ === 'consistency') {
      const proof = line.proof.map((hash) => Buffer.from(hash, 'base64'));
      const meant = this.unproved.filter(({ size }) => size === line.size);
      if (meant.some((old) => !provesConsistency(old, proof, checkpoint)))
        throw new Fault(`The log does not extend your checkpoint of size ${line.size}: it was rewritten.`);
      this.unproved = this.unproved.filter((old) => !meant.includes(old));
    } else if (line.$ === 'end' && !chain) this.end(line.note);
    else if ((line.$ === 'content' || line.$ === 'masked') && chain) return chain.content(line);
    else if (line.$ === 'seal' && chain) {
      chain.seal(line, checkpoint);
      this.expected.push(...chain.children);
      this.chain = undefined;
    } else if (line.$ !== 'payloads' || !chain) throw new Fault(`A line of the kind "${line.$}" is out of place.`);
    return undefined;
  }

  private begin({ version, run, exportedAt, checkpoint: note }: Extract<ExportLine, { $: 'export' }>): void {
    if (version !== EXPORT_VERSION)
      throw new Fault(`It has format ${version}, and this ledgerun knows ${EXPORT_VERSION}. Upgrade ledgerun.`);
    const checkpoint = openCheckpoint(note, this.keys);
    if (!checkpoint)
      throw new Fault(this.keys ? 'The checkpoint is not signed with your key.' : 'The checkpoint is malformed.');
    const { origin, size, root } = checkpoint;
    if (this.unproved.some((old) => old.origin !== origin)) throw new Fault('Your checkpoint is of another log.');
    if (this.unproved.some((old) => old.size > size))
      throw new Fault('Your checkpoint is newer than the export. If it was made before, the log was rolled back.');
    if (this.unproved.some((old) => old.size === size && !old.root.equals(root)))
      throw new Fault('Your checkpoint has another root for this size: the log was rewritten.');
    this.unproved = this.unproved.filter((old) => old.size > 0 && old.size < size);
    this.checkpoint = checkpoint;
    this.expected.push(run);
    Object.assign(this.result, { run, exportedAt, checkpoint: { origin, size, root: root.toString('base64') } });
  }

  private nextChain(): ChainCheck {
    const runId = this.expected.shift();
    if (runId === undefined) throw new Fault('It has an event of a run that is no part of this one.');
    return new ChainCheck(runId, this.result);
  }

  private end(note: string): void {
    if (this.expected.length > 0) throw new Fault(`The run ${this.expected[0]} is missing.`);
    if (openNote(note, this.keys) !== endText(this.whole.digest('hex')))
      throw new Fault('The file is not the one that was signed: a line was changed, added or left out.');
    if (this.unproved.length > 0)
      throw new Fault(
        `Nothing here shows that the log extends your checkpoint of size ${this.unproved[0]?.size}. Export again with --checkpoint.`,
      );
    this.hasEnded = true;
  }
}

function parse(bytes: Buffer): ExportLine {
  const text = bytes.toString();
  if (text.startsWith('\ufeff'))
    throw new Fault('It has a byte order mark, as from an editor. Get the file as it was exported.');
  let line: ExportLine;
  try {
    line = exportLine.parse(JSON.parse(text));
  } catch (error) {
    throw new Fault(`It is no line of an export${error instanceof SyntaxError ? `: ${messageOf(error)}` : ''}.`);
  }
  // The last line cannot be under its own signature.
  if (line.$ === 'end' && !bytes.equals(Buffer.from(lineOf(line)))) throw new Fault('The last line was changed.');
  return line;
}
