import type { Run } from '../journal/run-cache.js';
import { decrypt, encrypt } from '../keys/crypto.js';
import { type Database, insert } from '../store/database.js';

const FLUSH_MS = 50;

/**
 * The text of model calls that are still out, so that any server can pass on what any worker hears. It is no part
 * of the record: a piece that is lost reaches listeners with the call's result.
 */
export class Texts {
  private readonly calls = new Map<string, { run: Run; stored: number; unstored: string }>();
  private readonly ended: string[] = [];
  private timer: NodeJS.Timeout | undefined;
  private flushing = Promise.resolve();

  constructor(private readonly database: Database) {}

  add(run: Run, callId: string, text: string): void {
    const call = this.calls.get(callId) ?? { run, stored: 0, unstored: '' };
    call.unstored += text;
    this.calls.set(callId, call);
    this.flushSoon();
  }

  end(callId: string): void {
    if (!this.calls.delete(callId)) return;
    this.ended.push(callId);
    this.flushSoon();
  }

  /** The text from character `from` on, as far as it has no gap. */
  async read({ keys }: Run, callId: string, from: number): Promise<string> {
    const query = this.database.sql.selectFrom('texts').selectAll().where('call_id', '=', callId);
    let text = '';
    for (const { ends_at, sealed } of await query.where('ends_at', '>', from).orderBy('ends_at').execute()) {
      const piece = decrypt(keys.transcript.cipher, callId, sealed).toString('utf16le');
      const overlap = from + text.length - (ends_at - piece.length);
      if (overlap < 0) break;
      text += piece.slice(overlap);
    }
    return text;
  }

  /** Clears what a worker that died has left behind. */
  async clear(runId: string): Promise<void> {
    await this.database.sql.deleteFrom('texts').where('run_id', '=', runId).execute();
  }

  async close(): Promise<void> {
    clearTimeout(this.timer);
    await this.flushing.then(() => this.flush());
  }

  private flushSoon(): void {
    this.timer ??= setTimeout(() => {
      this.flushing = this.flush().then(() => {
        this.timer = undefined;
        if (this.ended.length > 0 || [...this.calls.values()].some(({ unstored }) => unstored)) this.flushSoon();
      });
    }, FLUSH_MS).unref();
  }

  private async flush(): Promise<void> {
    const rows = [...this.calls]
      .filter(([, { unstored }]) => unstored)
      .map(([call_id, call]) => {
        // UTF-16, since a piece can end in the middle of a surrogate pair.
        const sealed = encrypt(call.run.keys.transcript.cipher, call_id, Buffer.from(call.unstored, 'utf16le'));
        Object.assign(call, { stored: call.stored + call.unstored.length, unstored: '' });
        return { call_id, ends_at: call.stored, run_id: call.run.state.id, sealed };
      });
    const ended = this.ended.splice(0);
    try {
      await insert(this.database, 'texts', rows);
      if (ended.length > 0) await this.database.sql.deleteFrom('texts').where('call_id', 'in', ended).execute();
    } catch {
      // The gate reports a store that is down.
    }
  }
}
