import { LedgerunError } from '../core/errors.js';
import type { Verification } from '../core/schemas/trust.js';
import { BrokenChain } from './journal/chain.js';
import { noSuchRun } from './journal/transaction.js';
import { type Checkpoint, openCheckpoint } from './seal/notes.js';
import type { Trail } from './trail.js';
import { verifyChain } from './verify/chain.js';
import { verifyLog } from './verify/log.js';

const CHAINS_PER_PAGE = 500;
const MAX_FAULTS = 100;
/** Each table in which a chain leaves a trace, so that deleting its events alone does not hide it. */
const TRACES = [
  ['events', 'run_id'],
  ['leaves', 'run_id'],
  ['runs', 'id'],
  ['keys', 'owner'],
];

/** Checks the Merkle log, and every chain with its content and projections. Safe while runs are live. */
export async function verifyStore(
  trail: Trail,
  only: { tenant?: string; runId?: string; earlier?: Checkpoint[] } = {},
): Promise<Verification> {
  const result: Verification = { ok: true, runs: 0, events: 0, content: 0, unsealed: 0, checkpoint: null, faults: [] };
  const problem = await verifyLog(trail, only.earlier ?? [], result);
  if (problem) result.faults.push({ runId: null, seq: null, problem });
  for await (const id of only.runId ? [only.runId] : chainIds(trail)) {
    try {
      await verifyChain(trail, id, only.tenant, result);
    } catch (error) {
      if (!(error instanceof BrokenChain)) throw error;
      if (result.faults.push({ runId: id, seq: error.seq, problem: error.problem }) === MAX_FAULTS) break;
    }
  }
  if (only.runId && result.runs === 0) throw noSuchRun(only.runId);
  return { ...result, ok: result.faults.length === 0 };
}

export function ownCheckpoints({ log }: Trail, notes: string[]): Checkpoint[] {
  return notes.map((note) => {
    const checkpoint = openCheckpoint(note, log.signers);
    if (checkpoint) return checkpoint;
    throw new LedgerunError(
      'conflict',
      openCheckpoint(note, null)
        ? "A checkpoint is not signed with this store's key. It is another store's, or this one was replaced."
        : 'One of those is no checkpoint. `ledgerun checkpoint` prints one.',
    );
  });
}

async function* chainIds({ database }: Trail): AsyncGenerator<string> {
  const pages = TRACES.map(([table, column]) => {
    const only = table === 'keys' ? "and purpose = 'evidence'" : '';
    return `select * from (select distinct ${column} as id from ${table} where ${column} > ? ${only} order by 1 limit ${CHAINS_PER_PAGE}) as page`;
  });
  for (let after = ''; ;) {
    // The database sorts, since its order of text need not be ours.
    const rows = await database.execute<{ id: string }>(
      `${pages.join(' union ')} order by 1 limit ${CHAINS_PER_PAGE}`,
      TRACES.map(() => after),
    );
    for (const { id } of rows) yield id;
    if (rows.length < CHAINS_PER_PAGE) return;
    after = rows.at(-1)?.id as string;
  }
}
