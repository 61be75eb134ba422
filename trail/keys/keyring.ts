import { hkdfSync, randomBytes } from 'node:crypto';
import { type Signer, signerOf } from '../seal/notes.js';
import type { Tables } from '../store/tables.js';
import { decrypt, encrypt, equalSecrets, hmac } from './crypto.js';

export interface MasterKey {
  id: string;
  /** 32 bytes in base64. */
  secret: string;
  /** It also signs checkpoints, as the first key does. */
  signs?: boolean;
  /** It reads, and does not write until every machine has it. */
  staged?: boolean;
}

/** A key of one run or tenant: one half encrypts, the other makes keyed digests. */
export interface DataKey {
  cipher: Buffer;
  digest: Buffer;
}

export type KeyRow = Tables['keys'];

const RELOAD_MS = 100;

const keyIdOf = (mac: string): string => mac.slice(0, mac.indexOf(':'));

/** The master keys, which live outside the database. The last one makes MACs and wraps; all of them check and open. */
export class Keyring {
  currentId = '';
  private readonly keys = new Map<string, Record<'mac' | 'wrap' | 'sign', Buffer> & { signer?: Signer }>();
  private signing: string[] = [];
  private missedAt = 0;

  constructor(private readonly read: () => MasterKey[]) {
    this.reload();
  }

  /** Takes up a rotation by another process. */
  reload(): void {
    const masters = this.read();
    for (const { id, secret } of masters.filter(({ id }) => !this.keys.has(id))) {
      const derive = (use: string): Buffer =>
        Buffer.from(hkdfSync('sha256', Buffer.from(secret, 'base64'), '', `ledgerun ${use}`, 32));
      this.keys.set(id, { mac: derive('mac'), wrap: derive('wrap'), sign: derive('sign') });
    }
    const active = masters.filter(({ staged }) => !staged);
    this.currentId = (active.at(-1) as MasterKey).id;
    this.signing = active.filter(({ signs }, index) => signs || index === 0).map(({ id }) => id);
  }

  /** The newest last. All of them sign, so that nobody's pinned key stops working. */
  signers(name: string): Signer[] {
    return this.signing.map((id) => {
      const key = this.key(id);
      key.signer ??= signerOf(name, key.sign);
      return key.signer;
    });
  }

  mac(purpose: string, text: string, keyId = this.currentId): string {
    return `${keyId}:${hmac(this.key(keyId).mac, purpose, text)}`;
  }

  hasMac(purpose: string, text: string, mac: string): boolean {
    return this.hasKeyOf(mac) && equalSecrets(this.mac(purpose, text, keyIdOf(mac)), mac);
  }

  hasKeyOf(mac: string): boolean {
    return this.has(keyIdOf(mac));
  }

  createKey(owner: string, purpose: string): { key: DataKey; row: KeyRow } {
    const bytes = randomBytes(64);
    return { key: split(bytes), row: this.wrap({ owner, purpose }, bytes) };
  }

  unwrap(row: KeyRow): DataKey {
    return split(this.open(row));
  }

  rewrap(row: KeyRow): KeyRow {
    return this.wrap(row, this.open(row));
  }

  private wrap({ owner, purpose }: Pick<KeyRow, 'owner' | 'purpose'>, bytes: Buffer): KeyRow {
    return {
      owner,
      purpose,
      key_id: this.currentId,
      wrapped: encrypt(this.key(this.currentId).wrap, `${owner}/${purpose}`, bytes),
    };
  }

  private open({ owner, purpose, key_id, wrapped }: KeyRow): Buffer {
    return decrypt(this.key(key_id).wrap, `${owner}/${purpose}`, wrapped);
  }

  /** An id that is not known may be a moment old. A made-up one must not have the file read without end. */
  private has(id: string): boolean {
    if (!this.keys.has(id) && Date.now() - this.missedAt > RELOAD_MS) {
      this.reload();
      if (!this.keys.has(id)) this.missedAt = Date.now();
    }
    return this.keys.has(id);
  }

  private key(id: string) {
    const key = this.has(id) && this.keys.get(id);
    if (!key) throw new Error(`The key file has no key ${id}. If the keys were rotated, copy the newest file here.`);
    return key;
  }
}

function split(bytes: Buffer): DataKey {
  return { cipher: bytes.subarray(0, 32), digest: bytes.subarray(32) };
}
