import { isLedgerunError } from '../../core/errors.js';
import type { Verification } from '../../core/schemas/trust.js';
import { leafOf } from '../seal/leaf.js';
import { nodeId } from '../seal/log.js';
import { Frontier } from '../seal/merkle.js';
import type { Checkpoint } from '../seal/notes.js';
import { breathe } from '../store/database.js';
import type { Trail } from '../trail.js';

const LEAVES_PER_PAGE = 400;

/** Builds the tree anew from its leaves. Gives the first thing that is wrong with it. */
export async function verifyLog(
  { log, database: { sql } }: Trail,
  earlier: Checkpoint[],
  result: Verification,
): Promise<string | undefined> {
  const checkpoint = await log
    .checkpoint()
    .catch((error: unknown) =>
      isLedgerunError(error) && error.code === 'tampered' ? undefined : Promise.reject(error),
    );
  if (!checkpoint) return "The log's checkpoint is not signed with this store's key.";
  const { origin, size, root } = checkpoint;
  result.checkpoint = { origin, size, root: root.toString('base64') };
  const newer = earlier.find((old) => old.size > size);
  if (newer) return `The log has ${size} leaves, and had ${newer.size} at your checkpoint. The store was rolled back.`;

  const frontier = new Frontier();
  const waiting = earlier.filter((old) => old.size > 0).sort((a, b) => b.size - a.size);
  while (frontier.size < size) {
    await breathe();
    const query = sql.selectFrom('leaves').selectAll().where('place', '>=', frontier.size).where('place', '<', size);
    const leaves = await query.orderBy('place').limit(LEAVES_PER_PAGE).execute();
    const nodes = new Map<string, string>();
    if (leaves.length === 0) return `Leaf ${frontier.size} of the log is missing.`;
    for (const leaf of leaves) {
      if (leaf.place !== frontier.size) return `Leaf ${frontier.size} of the log is missing.`;
      for (const [range, hash] of frontier.add(leafOf(leaf))) nodes.set(nodeId(range), hash.toString('hex'));
      while (waiting.at(-1)?.size === frontier.size)
        if (!waiting.pop()?.root.equals(frontier.root))
          return `The log's first ${frontier.size} leaves are not those of your checkpoint. It was rewritten, or restored from a backup.`;
    }
    const stored = await sql
      .selectFrom('nodes')
      .selectAll()
      .where('id', 'in', [...nodes.keys()])
      .execute();
    if (stored.length < nodes.size || stored.some(({ id, hash }) => nodes.get(id) !== hash))
      return `A leaf or node of the log, before leaf ${frontier.size}, was changed.`;
  }
  return frontier.root.equals(root) ? undefined : "The log's leaves are not those that its checkpoint signs.";
}
