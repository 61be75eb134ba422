// The Merkle tree of RFC 9162. Sizes can pass 32 bits, so nothing here uses a bit operator.
import { hash } from 'node:crypto';

/** The leaves from the first number up to, and without, the second. */
export type Range = [from: number, to: number];

const HASH_BYTES = 32;
const half = (number: number): number => Math.floor(number / 2);

export function leafHash(data: Buffer | string): Buffer {
  return hash('sha256', Buffer.concat([Buffer.of(0), Buffer.from(data)]), 'buffer');
}

function nodeHash(left: Buffer, right: Buffer): Buffer {
  return hash('sha256', Buffer.concat([Buffer.of(1), left, right]), 'buffer');
}

/** The complete subtrees that make up a range, from the left. Only these are stored. */
export function subtreesOf([from, to]: Range): Range[] {
  if (from === to) return [];
  const width = powerBelow(to - from + 1);
  return [[from, from + width], ...subtreesOf([from + width, to])];
}

export function rootOf(subtrees: Buffer[]): Buffer {
  return subtrees.length === 0
    ? hash('sha256', '', 'buffer')
    : subtrees.reduceRight((right, left) => nodeHash(left, right));
}

/** The right edge of a tree, which is all that appending needs. */
export class Frontier {
  constructor(
    public size = 0,
    private readonly subtrees: Buffer[] = [],
  ) {}

  /** Gives the subtrees that the leaf completes, itself included. */
  add(leaf: Buffer): [Range, Buffer][] {
    this.size++;
    const completed: [Range, Buffer][] = [[[this.size - 1, this.size], leaf]];
    let top = leaf;
    for (let width = 2; this.size % width === 0; width *= 2) {
      top = nodeHash(this.subtrees.pop() as Buffer, top);
      completed.push([[this.size - width, this.size], top]);
    }
    this.subtrees.push(top);
    return completed;
  }

  get root(): Buffer {
    return rootOf(this.subtrees);
  }
}

/** The ranges whose roots are the proof. */
export function inclusionPath(index: number, [from, to]: Range): Range[] {
  if (to - from <= 1) return [];
  const middle = from + powerBelow(to - from);
  return index < middle
    ? [...inclusionPath(index, [from, middle]), [middle, to]]
    : [...inclusionPath(index, [middle, to]), [from, middle]];
}

export function consistencyPath(oldSize: number, [from, to]: Range): Range[] {
  if (oldSize === to) return from === 0 ? [] : [[from, to]];
  const middle = from + powerBelow(to - from);
  return oldSize <= middle
    ? [...consistencyPath(oldSize, [from, middle]), [middle, to]]
    : [...consistencyPath(oldSize, [middle, to]), [from, middle]];
}

export interface Tree {
  size: number;
  root: Buffer;
}

export function provesInclusion(leaf: Buffer, index: number, proof: Buffer[], { size, root }: Tree): boolean {
  if (!Number.isSafeInteger(index) || index < 0 || index >= size || leaf.length !== HASH_BYTES) return false;
  return climb(leaf, index, size - 1, proof)?.whole.equals(root) ?? false;
}

export function provesConsistency(old: Tree, proof: Buffer[], now: Tree): boolean {
  if (old.size < 1 || old.size > now.size) return false;
  if (old.size === now.size) return proof.length === 0 && old.root.equals(now.root);
  if (proof.length === 0) return false;
  const [first, ...rest] = powerBelow(old.size + 1) === old.size ? [old.root, ...proof] : proof;
  let [at, last] = [old.size - 1, now.size - 1];
  while (at % 2 === 1) [at, last] = [half(at), half(last)];
  const roots = climb(first as Buffer, at, last, rest);
  return roots?.left.equals(old.root) === true && roots.whole.equals(now.root);
}

/** `whole` takes in every sibling, and `left` only those on the left. Nothing, if the proof has the wrong length. */
function climb(
  start: Buffer,
  index: number,
  lastIndex: number,
  proof: Buffer[],
): { left: Buffer; whole: Buffer } | undefined {
  let [left, whole, at, last] = [start, start, index, lastIndex];
  for (const sibling of proof) {
    if (last === 0 || sibling.length !== HASH_BYTES) return undefined;
    if (at % 2 === 1 || at === last) {
      [left, whole] = [nodeHash(sibling, left), nodeHash(sibling, whole)];
      while (at % 2 === 0 && at !== 0) [at, last] = [half(at), half(last)];
    } else whole = nodeHash(whole, sibling);
    [at, last] = [half(at), half(last)];
  }
  return last === 0 ? { left, whole } : undefined;
}

function powerBelow(number: number): number {
  let power = 1;
  while (power * 2 < number) power *= 2;
  return power;
}
