import { LRUCache } from 'lru-cache';
import { hasRole } from '../../core/decisions/roles.js';
import type { ContentRef } from '../../core/schemas/fields.js';
import { isErased } from '../../core/state/retention.js';
import { type RunState, rootOf } from '../../core/state/run.js';
import type { Marked } from '../../core/text/marks.js';
import { maskAll, masker, maskSecrets } from '../../core/text/masks.js';
import type { Trail } from '../../trail/trail.js';
import { type Context, hasLaunched, lacksRole } from '../context.js';

export const ERASED = '[erased]';
export const HIDDEN = '[hidden]';

type Mask = (json: string) => string;

const masks = new LRUCache<string, Mask>({ max: 200 });

/** The one way in which a request gets content: allowed, journaled, and masked unless it is revealed. */
export class Viewer {
  /** Whether masking has changed anything that it gave. */
  hasMasked = false;
  private opening: Promise<Mask> | undefined;

  /** `decides`: the caller has a decision to make that needs this, whatever else they may read. */
  constructor(
    private readonly context: Context,
    readonly run: RunState,
    private readonly decides = false,
  ) {}

  /** For a run that this request has just read. */
  static async of(context: Context, runId: string, decides = false): Promise<Viewer> {
    return new Viewer(context, (await context.trail.journal.peek(runId)).state, decides);
  }

  get mayRead(): boolean {
    const { caller, parent } = this.context;
    return !parent && (this.decides || hasRole(caller, 'reader') || hasLaunched(caller, this.run));
  }

  requireReader(): this {
    if (this.mayRead) return this;
    throw lacksRole("Reading a run's content", ['reader']);
  }

  /** Content that is erased, or not the caller's to read, is a word that says so. */
  async all(refs: ContentRef[]): Promise<string[]> {
    if (!this.mayRead) return refs.map(() => JSON.stringify(HIDDEN));
    const kept = refs.filter((ref) => !isErased(this.run, ref));
    const mask = kept.length > 0 ? await this.open() : undefined;
    const found = await this.context.trail.content.readAll(this.run.id, kept);
    let next = 0;
    return refs.map((ref) =>
      isErased(this.run, ref) ? JSON.stringify(ERASED) : (mask as Mask)(found[next++] as string),
    );
  }

  /** Null if there is none. */
  async value<T = unknown>(ref: ContentRef | undefined): Promise<T | typeof ERASED | typeof HIDDEN | null> {
    return ref ? JSON.parse((await this.all([ref]))[0] as string) : null;
  }

  /** Journals the read, and gives what masks it. */
  open(): Promise<Mask> {
    this.opening ??= this.begin();
    return this.opening;
  }

  private async begin(): Promise<Mask> {
    const { caller, reveal, access } = this.requireReader().context;
    if (reveal) {
      // Else undoing or forking a run would be a way to have its values put before oneself.
      const { initiator, data } = this.run.start;
      const isOwnCopy = initiator === caller.id && (data.undoes || data.playback?.of);
      if ((!this.decides || isOwnCopy) && !hasRole(caller, 'revealer')) throw lacksRole('Revealing', ['revealer']);
      await access.about('content.revealed', this.context, this.run.start);
      return (json) => json;
    }
    const [mask] = await Promise.all([maskOf(this.context, this.run), access.read(this.context, this.run)]);
    return (json) => {
      const masked = mask(json);
      this.hasMasked ||= masked !== json;
      return masked;
    };
  }
}

/** What one run marks can come up in any of its tree, and in its undo. */
export async function rootOfMarks({ journal }: Trail, run: RunState): Promise<string> {
  const { undoes } = run.start.data;
  return rootOf(undoes ? (await journal.peek(undoes)).state : run);
}

/** Nothing, if some of them are erased. */
export async function markedRefs({ trail }: Context, run: RunState): Promise<[string, ContentRef][] | undefined> {
  const { undoes, ancestors } = run.start.data;
  const root = await rootOfMarks(trail, run);
  const isAlone = !undoes && ancestors.length === 0 && run.children.size === 0;
  const refsOf = (runs: RunState[]): [string, ContentRef][] | undefined =>
    runs.some((one) => one.id !== run.id && one.marked.some((ref) => isErased(one, ref)))
      ? undefined
      : runs.flatMap((one) =>
          one.marked.filter((ref) => !isErased(one, ref)).map((ref): [string, ContentRef] => [one.id, ref]),
        );
  if (isAlone) return refsOf([run]);
  return trail.journal.readAll(
    [...new Set([run.id, root, ...(await trail.queries.descendants(run.start.tenant, root))])],
    refsOf,
  );
}

async function maskOf(context: Context, run: RunState): Promise<Mask> {
  const refs = await markedRefs(context, run);
  if (!refs) return maskAll;
  if (refs.length === 0) return maskSecrets;
  const key = `${run.id} ${refs.length} ${refs.at(-1)?.[1].digest}`;
  const mask =
    masks.get(key) ??
    masker((await Promise.all(refs.map(([id, ref]) => context.trail.content.read<Marked[]>(id, ref)))).flat());
  masks.set(key, mask);
  return mask;
}
