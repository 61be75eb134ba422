import { leafHash } from './merkle.js';

/** The last event of a chain at some time. Through the chain's hashes it stands for all before it. */
export interface Head {
  run_id: string;
  seq: number;
  hash: string;
}

export function leafOf({ run_id, seq, hash }: Head): Buffer {
  return leafHash(`${run_id}\n${seq}\n${hash}\n`);
}
