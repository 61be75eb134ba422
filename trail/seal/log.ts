import { LedgerunError } from '../../core/errors.js';
import { BrokenChain, openEvent } from '../journal/chain.js';
import type { Keyring } from '../keys/keyring.js';
import { noteDamage } from '../queries/damage.js';
import { type Connection, type Database, insert, slices } from '../store/database.js';
import { readMeta, writeMeta } from '../store/meta.js';
import type { EventRow, Tables } from '../store/tables.js';
import { type Head, leafOf } from './leaf.js';
import { Frontier, type Range, rootOf, subtreesOf } from './merkle.js';
import { type Checkpoint, checkpointText, openCheckpoint, type Signer, signNote } from './notes.js';

export interface Sealed extends Checkpoint {
  note: string;
}

const MARKS_AT_ONCE = 2000;
const CHAINS_PER_QUERY = 100;

export const nodeId = ([from, to]: Range): string => `${String(to).padStart(15, '0')}-${to - from}`;

/** The Merkle log over the heads of all chains, and its signed checkpoint. */
export class MerkleLog {
  readonly origin: string;
  /** The largest that this process has seen. A log that is smaller has been rolled back, and must not be signed. */
  private size = 0;
  /** When this process last left nothing to seal. */
  caughtUpAt = Date.now();

  constructor(
    private readonly database: Database,
    private readonly keyring: Keyring,
    storeId: string,
  ) {
    this.origin = `ledgerun/${storeId}`;
  }

  get signers(): Signer[] {
    return this.keyring.signers(this.origin);
  }

  /** Adds the heads that have moved, and signs. Gives the chains that it refused, each of which `verify` will name. */
  async seal(): Promise<BrokenChain[]> {
    const refused: BrokenChain[] = [];
    for (let more = await this.database.sql.selectFrom('unsealed').select('seq').limit(1).executeTakeFirst(); more;) {
      const { marks, size, broken } = await this.database.transaction(['seal'], (connection) =>
        this.sealSome(connection),
      );
      this.size = Math.max(this.size, size);
      refused.push(...broken);
      if (marks < MARKS_AT_ONCE) more = undefined;
    }
    this.caughtUpAt = Date.now();
    return refused;
  }

  async checkpoint(sql = this.database.sql): Promise<Sealed> {
    const note =
      (await readMeta(sql, 'checkpoint')) ??
      signNote(checkpointText({ origin: this.origin, size: 0, root: rootOf([]) }), this.signers);
    const checkpoint = openCheckpoint(note, this.signers);
    if (!checkpoint) throw damaged('Its checkpoint is not signed with our key');
    // Anew, so that a signing key that was added since has signed it too.
    return { ...checkpoint, note: signNote(checkpointText(checkpoint), this.signers) };
  }

  /** The root of each range. */
  async roots(ranges: Range[], sql = this.database.sql): Promise<Buffer[]> {
    const ids = ranges.flatMap(subtreesOf).map(nodeId);
    const rows = ids.length > 0 ? await sql.selectFrom('nodes').selectAll().where('id', 'in', ids).execute() : [];
    const nodes = new Map(rows.map(({ id, hash }) => [id, Buffer.from(hash, 'hex')]));
    if (ids.some((id) => !nodes.has(id))) throw damaged('It lacks a node');
    return ranges.map((range) => rootOf(subtreesOf(range).map((subtree) => nodes.get(nodeId(subtree)) as Buffer)));
  }

  /** A chain's last leaf among the first `size`. */
  lastLeaf(runId: string, size: number): Promise<Tables['leaves'] | undefined> {
    const query = this.database.sql
      .selectFrom('leaves')
      .selectAll()
      .where('run_id', '=', runId)
      .where('place', '<', size);
    return query.orderBy('seq', 'desc').limit(1).executeTakeFirst();
  }

  private async sealSome(connection: Connection): Promise<{ marks: number; size: number; broken: BrokenChain[] }> {
    const { sql } = connection;
    const marks = await sql.selectFrom('unsealed').selectAll().limit(MARKS_AT_ONCE).execute();
    const { size, root } = await this.checkpoint(sql);
    const frontier = new Frontier(size, await this.roots(subtreesOf([0, size]), sql));
    if (size < this.size || !frontier.root.equals(root)) throw damaged('It is not the tree that was last signed');

    const upTo = new Map<string, number>();
    for (const { run_id, seq } of marks) upTo.set(run_id, Math.max(seq, upTo.get(run_id) ?? 0));
    const [leaves, nodes, broken]: [Tables['leaves'][], Tables['nodes'][], BrokenChain[]] = [[], [], []];
    for (const some of slices([...upTo], CHAINS_PER_QUERY)) {
      for (const head of await this.checkedHeads(connection, new Map(some), broken)) {
        leaves.push({ place: frontier.size, run_id: head.run_id, seq: head.seq, hash: head.hash });
        nodes.push(
          ...frontier.add(leafOf(head)).map(([range, hash]) => ({ id: nodeId(range), hash: hash.toString('hex') })),
        );
      }
      const each = some.map(() => '(run_id = ? and seq <= ?)').join(' or ');
      await connection.execute(`delete from unsealed where ${each}`, some.flat());
    }
    for (const { runId } of broken) await noteDamage(sql, this.keyring, runId);
    await insert(connection, 'leaves', leaves);
    await insert(connection, 'nodes', nodes);
    await writeMeta(
      sql,
      'checkpoint',
      signNote(checkpointText({ origin: this.origin, size: frontier.size, root: frontier.root }), this.signers),
    );
    return { marks: marks.length, size: frontier.size, broken };
  }

  /** Each must be ours by its MAC, and grow out of the head that was sealed last. Else writing to the database would get an edit signed. */
  private async checkedHeads(
    connection: Connection,
    upTo: Map<string, number>,
    broken: BrokenChain[],
  ): Promise<Head[]> {
    const ids = [...upTo.keys()];
    const latest = ids
      .map(
        () => 'select * from (select run_id, seq, hash from leaves where run_id = ? order by seq desc limit 1) as last',
      )
      .join(' union all ');
    const sealed = new Map((await connection.execute<Head>(latest, ids)).map((head) => [head.run_id, head]));
    const rows = await connection.execute<EventRow>(
      `select * from events where ${ids.map(() => '(run_id = ? and seq > ? and seq <= ?)').join(' or ')}`,
      [...upTo].flatMap(([id, seq]) => [id, sealed.get(id)?.seq ?? 0, seq]),
    );
    const heads = new Map<string, Head | null>();
    for (const row of rows.sort((a, b) => a.seq - b.seq)) {
      const last = heads.has(row.run_id) ? heads.get(row.run_id) : sealed.get(row.run_id);
      try {
        if (last === null) continue;
        openEvent(this.keyring, row, (last?.seq ?? 0) + 1, last?.hash ?? null);
        heads.set(row.run_id, row);
      } catch (error) {
        if (!(error instanceof BrokenChain)) throw error;
        broken.push(error);
        heads.set(row.run_id, null);
      }
    }
    return [...heads.values()].filter((head) => head !== null);
  }
}

function damaged(why: string): LedgerunError {
  return new LedgerunError(
    'tampered',
    `The Merkle log is damaged. ${why}, so nothing more is signed. Run \`ledgerun verify\`, and restore from a backup.`,
  );
}
