import { existsSync, statSync } from 'node:fs';
import { check } from '../../../core/definitions/schema.js';
import { isLedgerunError, LedgerunError } from '../../../core/errors.js';
import { limits } from '../../../core/limits.js';
import { isRunId } from '../../../core/protocol.js';
import { type RunsQuery, runsQuery } from '../../../core/schemas/requests.js';
import { readBytes, readStream } from '../../../replay/files.js';
import type { Recording } from '../../../replay/recording.js';
import { fromExport, fromStore } from '../../../replay/sources.js';
import { DEFAULT_TENANT, OPERATOR } from '../../../trail/identities.js';
import { recordAdmin } from '../../../trail/journal/admin-chain.js';
import { Trail } from '../../../trail/trail.js';
import { labStore, locateStore } from '../../../worker/data-folder.js';
import { connect, dataFolder, isRemote, pages, type Reading } from '../../options.js';

const USE_THE_STORE = "Give the run's id where its store can be read, without LEDGERUN_URL.";

/** Finds recordings: in a file, in the lab, at the server, or directly in the store. */
export class Shelf {
  private lab: Promise<Trail> | undefined;
  private store: Promise<Trail> | undefined;
  private readonly pending: (() => Promise<void>)[] = [];

  private constructor(private readonly options: Reading) {}

  static async use<T>(options: Reading, work: (shelf: Shelf) => Promise<T>): Promise<T> {
    const shelf = new Shelf(options);
    try {
      return await work(shelf);
    } finally {
      await shelf
        .journaled()
        .finally(() => Promise.allSettled([shelf.lab, shelf.store].map(async (trail) => (await trail)?.close())));
    }
  }

  /** Masked, unless the command line reveals it. */
  async shown(source: string): Promise<Recording> {
    const recording = await this.get(source);
    await this.journaled();
    return recording.masked();
  }

  /** From a store it comes unmasked, so that it can be compared. */
  async get(source: string, { isToCopy = false } = {}): Promise<Recording> {
    const recording = await this.find(source, isToCopy);
    if (this.options.reveal) for (const one of recording.tree) one.mask = (json) => json;
    return recording;
  }

  private async find(source: string, isToCopy: boolean): Promise<Recording> {
    if (statSync(source, { throwIfNoEntry: false })?.isFile())
      return fromExport(readBytes(source, limits.recordingBytes, USE_THE_STORE));
    if (!isRunId(source)) throw new LedgerunError('invalid', `${source} is neither a run's id nor a file.`);
    const lab = labStore(dataFolder(this.options));
    if (existsSync(lab.database)) {
      this.lab ??= Trail.open(lab);
      const found = await this.read(await this.lab, source).catch((error: unknown) =>
        isLedgerunError(error) && error.code === 'not_found' ? undefined : Promise.reject(error),
      );
      if (found) return found;
    }
    if (!isRemote(this.options)) return this.read(await this.open(), source);
    const recording = await this.download(source);
    // An export lacks the marks of a sub-agent's relatives, and a fork must mask what was revealed to it.
    const rootId = this.options.reveal && recording.state.start.data.ancestors.at(-1);
    return rootId && isToCopy ? recording.under(await this.download(rootId)) : recording;
  }

  private async download(runId: string): Promise<Recording> {
    const lines = await connect(this.options).runs.export(runId, { content: true });
    return fromExport(await readStream(lines, `The export of ${runId}`, limits.recordingBytes, USE_THE_STORE));
  }

  /** Those that match, newest first. */
  async *ids(filter: Partial<RunsQuery>): AsyncGenerator<{ id: string; parentId: string | null }> {
    const query = check(runsQuery, { ...filter, limit: 500 }, 'The query');
    const list = async (after?: string) => {
      if (isRemote(this.options)) return connect(this.options).runs.list({ ...query, after });
      const { items, next } = await (await this.open()).queries.runs(
        { tenant: process.env.LEDGERUN_TENANT || DEFAULT_TENANT },
        { ...query, after },
      );
      return { runs: items, next };
    };
    for await (const { runs } of pages(list)) yield* runs;
  }

  private open(): Promise<Trail> {
    this.store ??= Trail.open(locateStore(dataFolder(this.options), { create: false }));
    return this.store;
  }

  private async read(trail: Trail, runId: string): Promise<Recording> {
    const { reveal, purpose = process.env.LEDGERUN_PURPOSE } = this.options;
    const recording = await fromStore(trail, runId);
    const { tenant, data } = recording.state.start;
    const read = { tokenId: null, purpose: purpose ?? null, run: runId, runPurpose: data.purpose };
    this.pending.push(() =>
      recordAdmin(trail.journal, tenant, OPERATOR, reveal ? 'content.revealed' : 'content.read', read),
    );
    return recording;
  }

  /** Puts the reads so far on record, in one commit. It comes before any content is shown. */
  async journaled(): Promise<void> {
    await Promise.all(this.pending.splice(0).map((record) => record()));
  }
}
