import { expect, test } from 'vitest';
import {
  consistencyPath,
  Frontier,
  inclusionPath,
  leafHash,
  provesConsistency,
  provesInclusion,
  rootOf,
  subtreesOf,
} from '../../trail/seal/merkle.js';
import { openCheckpoint, verifierOf } from '../../trail/seal/notes.js';
import { readShared } from './data.js';

const vectors = (name) => JSON.parse(readShared(`vectors/${name}.json`));
const bytes = (base64) => Buffer.from(base64 ?? '', 'base64');

test('RFC 9162: inclusion proofs', () => {
  const cases = vectors('merkle/inclusion');
  expect(cases).toHaveLength(98);
  for (const { name, leafIdx, treeSize, leafHash, proof, root, wantErr } of cases)
    expect(
      provesInclusion(bytes(leafHash), leafIdx, (proof ?? []).map(bytes), { size: treeSize, root: bytes(root) }),
      name,
    ).toBe(!wantErr);
});

test('RFC 9162: consistency proofs', () => {
  const cases = vectors('merkle/consistency');
  expect(cases).toHaveLength(98);
  for (const { name, size1, size2, root1, root2, proof, wantErr } of cases)
    expect(
      provesConsistency({ size: size1, root: bytes(root1) }, (proof ?? []).map(bytes), {
        size: size2,
        root: bytes(root2),
      }),
      name,
    ).toBe(!wantErr);
});

test('RFC 9162: roots', () => {
  const { leavesHex, rootsHexBySize } = vectors('merkle/tree');
  const frontier = new Frontier();
  const roots = [
    frontier.root,
    ...leavesHex.map((leaf) => frontier.add(leafHash(Buffer.from(leaf, 'hex'))) && frontier.root),
  ];
  expect(roots.map((root) => root.toString('hex'))).toEqual(rootsHexBySize);
});

test("C2SP: the Go checksum database's checkpoint", () => {
  const [note, key] = ['checkpoint', 'vkey'].map((end) => readShared(`vectors/checkpoint/sumdb.${end}`));
  expect(openCheckpoint(note, [verifierOf(key)])).toEqual({
    origin: 'go.sum database tree',
    size: 6476701,
    root: bytes('mb8QLQIs0Z0yP5Cstq6guj87oXWeC9gEM8oVikmm9Wk='),
  });
  expect(openCheckpoint(note.replace('6476701', '6476702'), [verifierOf(key)])).toBeUndefined();
});

test('our proofs hold against roots that Tessera signed', () => {
  const { vkey, entries, checkpointsBySize } = vectors('checkpoint/tessera-log');
  const trees = checkpointsBySize.map((note) => openCheckpoint(note, [verifierOf(vkey)]));
  const frontier = new Frontier();
  const nodes = new Map(
    entries.flatMap((entry) => frontier.add(leafHash(entry))).map(([range, hash]) => [String(range), hash]),
  );
  const proof = (ranges) =>
    ranges.map((range) => rootOf(subtreesOf(range).map((subtree) => nodes.get(String(subtree)))));
  expect(trees.map(({ size }) => size)).toEqual([...Array(16).keys()]);
  for (const tree of trees)
    for (let index = 0; index < tree.size; index++) {
      expect(provesInclusion(leafHash(entries[index]), index, proof(inclusionPath(index, [0, tree.size])), tree)).toBe(
        true,
      );
      expect(provesConsistency(trees[index + 1], proof(consistencyPath(index + 1, [0, tree.size])), tree)).toBe(true);
    }
});
