import { existsSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { messageOf } from '../core/errors.js';
import { retentions } from '../core/state/retention.js';
import { blockOn, erase, heirsOf } from '../trail/acts/erase.js';
import { OPERATOR } from '../trail/identities.js';
import { subjectTag } from '../trail/journal/projections.js';
import { Trail, type TrailLocation } from '../trail/trail.js';
import { isReplaced, labStore, storeFromEnv } from './data-folder.js';

/** What the main store has erased. */
export interface Erased {
  tenant: string;
  runs: { id: string; ancestors: string[] }[];
  /** What it had to leave, such as runs that are kept. */
  spared: string[];
  subject: string | undefined;
  dryRun: boolean;
}

export interface Copy {
  folder: string;
  /** Those that were erased, or would be. */
  runs: string[];
  /** Why some of it is still there. */
  left: string | null;
}

/** Carries an erasure to the other stores in a data folder: the lab, and those that restores have moved aside. */
export async function eraseCopies(folder: string, what: Erased): Promise<Copy[]> {
  const { keyFile } = storeFromEnv(folder);
  const replaced = (existsSync(folder) ? readdirSync(folder) : [])
    .filter(isReplaced)
    .map((name) => ({ database: join(folder, name, 'ledgerun.db'), keyFile }));
  const copies: Copy[] = [];
  for (const store of [labStore(folder), ...replaced].filter(({ database }) => existsSync(database))) {
    const copy: Copy = { folder: dirname(store.database), runs: [], left: null };
    await eraseIn(store, what, copy).catch((error: unknown) => {
      copy.left = messageOf(error);
    });
    if (copy.left || copy.runs.length > 0) copies.push(copy);
  }
  return copies;
}

async function eraseIn(store: TrailLocation, what: Erased, copy: Copy): Promise<void> {
  const trail = await Trail.open(store);
  try {
    for (const id of await runsIn(trail, what))
      await trail.journal.write(id, async ({ state }, transaction) => {
        if (state.erased.has('evidence')) return;
        const block = await blockOn(transaction, id);
        if (block) copy.left ??= block;
        else copy.runs.push(id);
        if (!what.dryRun) await erase(transaction, id, retentions, 'request', OPERATOR);
      });
    if (!what.dryRun) await trail.database.purge();
  } finally {
    await trail.close();
  }
}

async function runsIn(trail: Trail, { tenant, runs, spared, subject }: Erased): Promise<Set<string>> {
  const { queries, tenantKeys } = trail;
  // A replaced store has the subject's runs from after the backup, which the main store lacks.
  const tag = subject && subjectTag((await tenantKeys.digester(tenant))('subject', subject));
  const ids = new Set(tag ? await queries.withTag({ tenant }, tag) : []);
  for (const { id, ancestors } of runs) {
    // The lab has forks of runs that it lacks itself.
    const isHere = (await queries.tenantOf(id)) === tenant;
    if (isHere) ids.add(id);
    const above = isHere ? await trail.journal.read(id, ({ start }) => start.data.ancestors) : ancestors;
    for (const heir of await heirsOf(trail, { tenant }, id, above)) ids.add(heir);
  }
  for (const id of spared) ids.delete(id);
  return ids;
}
