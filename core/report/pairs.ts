import type { Pair } from '../schemas/replay.js';

/** Whether both runs took the step, and alike. */
export function isSame({ a, b, changed }: Pair): boolean {
  return a !== undefined && b !== undefined && changed.length === 0;
}
