import { LedgerunError } from '../../core/errors.js';
import { EVENT_VERSION } from '../../core/schemas/event.js';
import { type JournalEvent, journalEvent } from '../../core/schemas/events.js';
import { canonical, sha256 } from '../keys/crypto.js';
import type { Keyring } from '../keys/keyring.js';
import type { EventRow } from '../store/tables.js';

/** A stored event that is not what was written there. */
export class BrokenChain extends LedgerunError {
  constructor(
    readonly runId: string,
    readonly seq: number,
    readonly problem: string,
    fix = 'Run `ledgerun verify`, and restore from a backup.',
  ) {
    super('tampered', `Event ${seq} of ${runId} ${problem}. ${fix}`);
  }
}

export function sealEvent(keyring: Keyring, event: JournalEvent): EventRow {
  // The schemas are strict, so no stray field can carry content into the journal.
  return sealLink(keyring, journalEvent.parse(event));
}

export function sealLink(keyring: Keyring, event: { runId: string; seq: number }): EventRow {
  const body = canonical(event);
  const hash = sha256(body);
  return { run_id: event.runId, seq: event.seq, body, hash, mac: keyring.mac('event', hash) };
}

/** Checks that a row is event `seq` of its run and follows the hash `prev`. Nothing trusts a row without this. */
export function openEvent(keyring: Keyring, row: EventRow, seq: number, prev?: string | null): JournalEvent {
  const broken = (problem: string): BrokenChain => new BrokenChain(row.run_id, seq, problem);
  if (row.seq !== seq) throw broken('is missing');
  if (sha256(row.body) !== row.hash) throw broken('was changed: it does not match its hash');
  if (!keyring.hasMac('event', row.hash, row.mac)) {
    const fix = keyring.hasKeyOf(row.mac)
      ? undefined
      : 'If the keys were rotated, copy the newest key file here. Else run `ledgerun verify`.';
    throw new BrokenChain(row.run_id, seq, 'was not written with this key: its MAC is wrong', fix);
  }
  const event = JSON.parse(row.body) as JournalEvent;
  if (event.runId !== row.run_id || event.seq !== seq) throw broken('was moved here from another place');
  if (prev !== undefined && event.prev !== prev) throw broken('does not follow the event before it');
  if (event.v > EVENT_VERSION) {
    throw new LedgerunError(
      'setup',
      `Event ${seq} of ${row.run_id} has format ${event.v}. Upgrade ledgerun to read it.`,
    );
  }
  return event;
}
