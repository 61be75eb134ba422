import { WAKE_ON_RESUME } from '../../core/protocol.js';
import type { DataOf } from '../../core/schemas/events.js';
import type { Actor } from '../../core/schemas/fields.js';
import { DEFAULT_TENANT } from '../identities.js';
import { recordAdmin } from '../journal/admin-chain.js';
import type { RunWriter } from '../journal/run-writer.js';
import { slices } from '../store/database.js';
import { writeMeta } from '../store/meta.js';
import type { Trail } from '../trail.js';

/** A restored store does not know what its open runs did after the backup. So each waits for a person, and gives their ids. */
export async function pauseAfterRestore(
  { database, journal, queries }: Trail,
  actor: Actor,
  backupAt: string | null,
): Promise<string[]> {
  const ids = await queries.allOpen();
  for (const some of slices(ids)) {
    await Promise.all(
      some.map((id) =>
        journal.write(id, (run) => {
          if (run.state.end || run.state.pause?.type === 'journal.diverged') return;
          run.append('run.restored', { backupAt }, {}, actor);
          // If its workflow has ended since the backup, this shows it before anyone is asked to resume.
          run.enqueue({ kind: 'signal', name: 'wake', wake: { on: WAKE_ON_RESUME } });
        }),
      ),
    );
  }
  await writeMeta(database.sql, 'restored', String(Date.now()));
  await recordAdmin(journal, DEFAULT_TENANT, actor, 'store.restored', { backupAt, paused: ids.length });
  return ids;
}

export function appendDivergence(run: RunWriter, missing: DataOf<'journal.diverged'>['missing']): void {
  if (run.state.pause?.type !== 'journal.diverged') run.append('journal.diverged', { missing }, {});
}
