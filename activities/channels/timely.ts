import { limits } from '../../core/limits.js';

/** The operator's rules and hooks run before a call's own timeout begins. One that hangs must not hang the run. */
export function timely<T>(work: Promise<T>): Promise<T> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<never>((_, reject) => {
    timer = setTimeout(() => reject(new Error(`It gave no answer within ${limits.hookMs / 1000} s.`)), limits.hookMs);
  });
  return Promise.race([work, late]).finally(() => clearTimeout(timer));
}
