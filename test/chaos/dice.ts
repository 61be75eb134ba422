import { hash } from 'node:crypto';

/** Each throw follows from the seed and its own name, so that timing cannot shift the others. */
export function diceOf(seed) {
  const roll = (...name) => hash('sha256', JSON.stringify([seed, ...name]), 'buffer').readUInt32BE() / 2 ** 32;
  const between = (from, to, ...name) => from + Math.floor(roll(...name) * (to - from + 1));
  return { roll, between, pick: (list, ...name) => list[between(0, list.length - 1, ...name)] };
}
