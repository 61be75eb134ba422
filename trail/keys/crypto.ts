import { createCipheriv, createDecipheriv, createHmac, hash, randomBytes, timingSafeEqual } from 'node:crypto';
import canonicalize from 'canonicalize';

const NONCE_BYTES = 12;
const TAG_BYTES = 16;

const POOL_BYTES = 4096;
let pool = Buffer.alloc(0);

/** For salts and nonces. One large request to the system costs what a small one does. */
export function fewRandomBytes(count: number): Buffer {
  if (pool.length < count) pool = randomBytes(POOL_BYTES);
  const bytes = pool.subarray(0, count);
  pool = pool.subarray(count);
  return bytes;
}

export function sha256(data: string | Buffer): string {
  return hash('sha256', data);
}

/** RFC 8785. */
export function canonical(value: unknown): string {
  return canonicalize(value) as string;
}

/** `purpose` keeps a digest made for one use from passing for another. */
export function hmac(key: Buffer, purpose: string, text: string): string {
  return createHmac('sha256', key).update(`${purpose}\n${text}`).digest('hex');
}

/** For MACs, whose length is no secret. */
export function equalSecrets(a: string, b: string): boolean {
  const [left, right] = [Buffer.from(a), Buffer.from(b)];
  return left.length === right.length && timingSafeEqual(left, right);
}

/** AES-256-GCM. `place` is authenticated, so the result opens nowhere else. */
export function encrypt(key: Buffer, place: string, plain: Buffer): Buffer {
  const nonce = fewRandomBytes(NONCE_BYTES);
  const cipher = createCipheriv('aes-256-gcm', key, nonce).setAAD(Buffer.from(place));
  return Buffer.concat([nonce, cipher.update(plain), cipher.final(), cipher.getAuthTag()]);
}

/** Throws unless key, place and bytes are those of `encrypt`. */
export function decrypt(key: Buffer, place: string, sealed: Buffer): Buffer {
  const decipher = createDecipheriv('aes-256-gcm', key, sealed.subarray(0, NONCE_BYTES), { authTagLength: TAG_BYTES });
  decipher.setAAD(Buffer.from(place)).setAuthTag(sealed.subarray(-TAG_BYTES));
  return Buffer.concat([decipher.update(sealed.subarray(NONCE_BYTES, -TAG_BYTES)), decipher.final()]);
}
