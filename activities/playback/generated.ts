import { setTimeout } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { type Arguments, isAsGiven, parseArguments } from '../../core/arguments.js';
import type { AnyTool } from '../../core/definitions/tool.js';

/** Long enough for a timestamp to differ. */
const TICK_MS = 2;

/** Today's picture of a call, or the one of `recorded` that differs only in what the schema makes anew each time. */
export async function amongRecorded(tool: AnyTool, parsed: Arguments, recorded: unknown[]): Promise<unknown> {
  const now: unknown = JSON.parse(parsed.json);
  if (isAsGiven(parsed) || recorded.some((then) => isDeepStrictEqual(then, now))) return now;
  await setTimeout(TICK_MS);
  const again = await parseArguments(tool, JSON.stringify(parsed.given));
  const later: unknown = 'json' in again ? JSON.parse(again.json) : now;
  return recorded.find((then) => agrees(then, now, later, parsed.given)) ?? now;
}

/** Whether `then` has all that `now` and `later` have in common. What was made from a given value must agree too. */
function agrees(then: unknown, now: unknown, later: unknown, given: unknown): boolean {
  if (isDeepStrictEqual(now, later)) return isDeepStrictEqual(then, now);
  if (typeof now !== 'object' || now === null) return then !== undefined && given === undefined;
  const [a, b, c] = [then, now, later].map(Object);
  const keys = Object.keys(b);
  return (
    keys.length === Object.keys(a).length && keys.every((key) => agrees(a[key], b[key], c[key], Object(given)[key]))
  );
}
