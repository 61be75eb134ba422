import { ANY_LOST, blockingGaps, evidenceRefs } from '../../core/evidence/gaps.js';
import { WAKE_ON_RESUME } from '../../core/protocol.js';
import type { RunState } from '../../core/state/run.js';
import type { ContentStore } from '../content.js';
import type { RunWriter } from '../journal/run-writer.js';
import type { Transaction } from '../journal/transaction.js';

/** What a critical run's evidence rests on, and cannot be read. It is looked for before the transaction. */
export async function lostContent(content: ContentStore, run: RunState): Promise<ReadonlySet<string> | undefined> {
  return run.start.data.critical ? (await content.salvage(run.id, evidenceRefs(run))).lost : undefined;
}

/** The gaps over which a run may not take an irreversible step. None, unless it is critical. */
export async function gapsBefore(
  transaction: Transaction,
  run: RunState,
  lost: ReadonlySet<string> | undefined,
): Promise<string[]> {
  if (!run.start.data.critical) return [];
  const line = [run.id, ...run.start.data.ancestors].map((id) => transaction.run(id));
  // A sub-agent that waits at its gap has told its parent nothing yet.
  const below = await transaction.descendants(line.findLast(({ state }) => state.start.data.critical) as RunWriter);
  return blockingGaps([...new Set([run, ...[...line, ...below].map(({ state }) => state)])], lost);
}

/** Lets each run of a tree go on whose gaps have been closed or excepted. */
export async function unblock(transaction: Transaction, top: RunWriter): Promise<void> {
  for (const run of [top, ...(await transaction.descendants(top))]) {
    const { pause, end, budget } = run.state;
    if (end || pause?.type !== 'gaps.blocked') continue;
    const open = new Set(await gapsBefore(transaction, run.state, ANY_LOST));
    if (pause.data.gaps.some((gap) => open.has(gap))) continue;
    run.append('run.resumed', { budget }, {});
    run.enqueue({ kind: 'signal', name: 'wake', wake: { on: WAKE_ON_RESUME } });
  }
}
