import { hkdfSync, randomBytes } from 'node:crypto';
import type { Tables } from '../store/tables.js';
import { decrypt, encrypt, equalSecrets, hmac } from './crypto.js';

export interface MasterKey {
  id: string;
  /** 32 bytes in base64. */
  secret: string;
}

/** A key of one run or tenant: one half encrypts, the other makes keyed digests. */
export interface DataKey {
  cipher: Buffer;
  digest: Buffer;
}

export type KeyRow = Tables['keys'];

/** The master keys, which live outside the database. The last one signs and wraps; all of them check and open. */
export class Keyring {
  private readonly keys = new Map<string, { mac: Buffer; wrap: Buffer }>();
  private readonly currentId: string;

  constructor(masters: MasterKey[]) {
    for (const { id, secret } of masters) {
      const derive = (use: string): Buffer =>
        Buffer.from(hkdfSync('sha256', Buffer.from(secret, 'base64'), '', `ledgerun ${use}`, 32));
      this.keys.set(id, { mac: derive('mac'), wrap: derive('wrap') });
    }
    this.currentId = (masters.at(-1) as MasterKey).id;
  }

  mac(purpose: string, text: string, keyId = this.currentId): string {
    return `${keyId}:${hmac(this.key(keyId).mac, purpose, text)}`;
  }

  hasMac(purpose: string, text: string, mac: string): boolean {
    const keyId = mac.slice(0, mac.indexOf(':'));
    return this.keys.has(keyId) && equalSecrets(this.mac(purpose, text, keyId), mac);
  }

  createKey(owner: string, purpose: string): { key: DataKey; row: KeyRow } {
    const bytes = randomBytes(64);
    const wrapped = encrypt(this.key(this.currentId).wrap, `${owner}/${purpose}`, bytes);
    return { key: split(bytes), row: { owner, purpose, key_id: this.currentId, wrapped } };
  }

  unwrap({ owner, purpose, key_id, wrapped }: KeyRow): DataKey {
    return split(decrypt(this.key(key_id).wrap, `${owner}/${purpose}`, wrapped));
  }

  private key(id: string): { mac: Buffer; wrap: Buffer } {
    const key = this.keys.get(id);
    if (!key) throw new Error(`The key file has no key ${id}.`);
    return key;
  }
}

function split(bytes: Buffer): DataKey {
  return { cipher: bytes.subarray(0, 32), digest: bytes.subarray(32) };
}
