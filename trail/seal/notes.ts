// C2SP's signed notes and checkpoints, with Ed25519.

import { createPrivateKey, createPublicKey, hash, type KeyObject, sign, verify } from 'node:crypto';
import { LedgerunError } from '../../core/errors.js';
import { limits } from '../../core/limits.js';
import type { Tree } from './merkle.js';

export interface Verifier {
  name: string;
  id: Buffer;
  publicKey: KeyObject;
}

export interface Signer extends Verifier {
  privateKey: KeyObject;
  /** The verifier key, as others are given it. */
  text: string;
}

export interface Checkpoint extends Tree {
  origin: string;
}

const ED25519 = 1;
const MAX_SIGNATURES = 100;
const PRIVATE_DER = Buffer.from('302e020100300506032b657004220420', 'hex');
const PUBLIC_DER = Buffer.from('302a300506032b6570032100', 'hex');

const idOf = (name: string, typed: Buffer): Buffer =>
  hash('sha256', Buffer.concat([Buffer.from(`${name}\n`), typed]), 'buffer').subarray(0, 4);

export function signerOf(name: string, seed: Buffer): Signer {
  const privateKey = createPrivateKey({ key: Buffer.concat([PRIVATE_DER, seed]), format: 'der', type: 'pkcs8' });
  const typed = Buffer.concat([
    Buffer.of(ED25519),
    createPublicKey(privateKey).export({ format: 'der', type: 'spki' }).subarray(PUBLIC_DER.length),
  ]);
  const text = `${name}+${idOf(name, typed).toString('hex')}+${typed.toString('base64')}`;
  return { ...verifierOf(text), privateKey, text };
}

export function verifierOf(text: string): Verifier {
  const [, name = '', id = '', base64 = ''] = /^([^\s+]+)\+([0-9a-f]{8})\+(\S+)$/.exec(text.trim()) ?? [];
  const typed = Buffer.from(base64, 'base64');
  if (typed.length !== 33 || typed[0] !== ED25519 || idOf(name, typed).toString('hex') !== id)
    throw new LedgerunError(
      'invalid',
      'That is not a verifier key. `ledgerun keys public` prints one, as NAME+ID+KEY.',
    );
  return {
    name,
    id: Buffer.from(id, 'hex'),
    publicKey: createPublicKey({ key: Buffer.concat([PUBLIC_DER, typed.subarray(1)]), format: 'der', type: 'spki' }),
  };
}

export function signNote(text: string, signers: Signer[]): string {
  const lines = signers.map(
    ({ name, id, privateKey }) =>
      `— ${name} ${Buffer.concat([id, sign(null, Buffer.from(text), privateKey)]).toString('base64')}\n`,
  );
  return `${text}\n${lines.join('')}`;
}

/** The text of a note that one of `trusted` has signed, and none of them wrongly. With null, of any well-formed note. */
export function openNote(note: string, trusted: Verifier[] | null): string | undefined {
  if (note.length > limits.noteBytes) return undefined;
  const split = note.lastIndexOf('\n\n') + 1;
  const [text, lines] = [note.slice(0, split), note.slice(split + 1).split('\n')];
  if (
    split === 0 ||
    lines.pop() !== '' ||
    lines.length === 0 ||
    lines.length > MAX_SIGNATURES ||
    /[^\n\P{Cc}]/u.test(note)
  )
    return undefined;
  let isSigned = trusted === null;
  for (const line of lines) {
    const [, name, base64 = ''] = /^— ([^\s+]+) (\S+)$/.exec(line) ?? [];
    const bytes = Buffer.from(base64, 'base64');
    if (!name || bytes.toString('base64') !== base64) return undefined;
    const key = trusted?.find((one) => one.name === name && one.id.equals(bytes.subarray(0, 4)));
    if (key && !verify(null, Buffer.from(text), key.publicKey, bytes.subarray(4))) return undefined;
    isSigned ||= key !== undefined;
  }
  return isSigned ? text : undefined;
}

export function checkpointText({ origin, size, root }: Checkpoint): string {
  return `${origin}\n${size}\n${root.toString('base64')}\n`;
}

export function openCheckpoint(note: string, trusted: Verifier[] | null): Checkpoint | undefined {
  const [, origin, size, root = ''] =
    /^(.+)\n(0|[1-9]\d{0,14})\n([\w+/]{43}=)\n(.+\n)*$/.exec(openNote(note, trusted) ?? '') ?? [];
  return origin === undefined ? undefined : { origin, size: Number(size), root: Buffer.from(root, 'base64') };
}
