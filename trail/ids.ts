import { randomInt } from 'node:crypto';
import { decodeTime, ulid } from 'ulid';

type Prefix =
  | 'run'
  | 'call'
  | 'rq'
  | 'apr'
  | 'msg'
  | 'usr'
  | 'tok'
  | 'lease'
  | 'worker'
  | 'out'
  | 'art'
  | 'ret'
  | 'src'
  | 'chk'
  | 'mut'
  | 'card'
  | 'clm'
  | 'note';

// As secure as ulid's own source, which asks the system anew for every character.
const random = (): number => randomInt(32) / 32;

/** Sorts by time, and cannot be guessed from the id before it. */
export function newId(prefix: Prefix): string {
  return `${prefix}_${ulid(undefined, random)}`;
}

/** Shapes a keyed digest as a version 8 UUID, the one form of idempotency key that every vendor accepts. */
export function asUuid(hex: string): string {
  return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-8${hex.slice(13, 16)}-a${hex.slice(17, 20)}-${hex.slice(20, 32)}`;
}

export function withoutPrefix(id: string): string {
  return id.slice(id.indexOf('_') + 1);
}

export function timeOf(id: string): number {
  return decodeTime(withoutPrefix(id));
}
