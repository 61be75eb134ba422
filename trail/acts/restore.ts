import type { Actor } from '../../core/schemas/fields.js';
import { DEFAULT_TENANT } from '../identities.js';
import { recordAdmin } from '../journal/admin-chain.js';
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
          if (!run.state.end && run.state.pause?.type !== 'journal.diverged')
            run.append('run.restored', { backupAt }, {}, actor);
        }),
      ),
    );
  }
  await writeMeta(database.sql, 'restored', String(Date.now()));
  await recordAdmin(journal, DEFAULT_TENANT, actor, 'store.restored', { backupAt, paused: ids.length });
  return ids;
}
