import ms from 'ms';
import { z } from 'zod';

/** Text with a unit, such as `'30s'`, `'15m'` or `'3d'`, or a number of milliseconds. */
export type Duration = string | number;

const TEN_YEARS_MS = 3650 * 86_400_000;

/** NaN if `value` is no duration. Text needs a unit: whoever writes '30' rarely means milliseconds. */
export function toMs(value: Duration): number {
  if (typeof value === 'number') return Math.ceil(value);
  return /[a-z]/i.test(value) ? Math.ceil(ms(value.trim() as ms.StringValue)) : Number.NaN;
}

export const duration = z
  .union([z.string(), z.number()])
  .refine(
    (value) => toMs(value) > 0 && toMs(value) <= TEN_YEARS_MS,
    "must be a duration with a unit, such as '30s', '15m' or '3d'",
  );
