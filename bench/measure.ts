import { setTimeout } from 'node:timers/promises';
import type { Trail } from 'ledgerun/worker';
import { median } from './workloads.js';

export async function msOf(work: () => unknown): Promise<number> {
  const startedAt = performance.now();
  await work();
  return performance.now() - startedAt;
}

export async function medianMs(rounds: number, work: () => unknown): Promise<number> {
  const times: number[] = [];
  while (times.length < rounds) times.push(await msOf(work));
  return median(times);
}

/** A missed target fails the benchmark. */
export function verdict(isMet: boolean): string {
  if (!isMet) process.exitCode = 1;
  return isMet ? 'met' : 'MISSED';
}

export async function until(isTrue: () => unknown): Promise<void> {
  while (!(await isTrue())) await setTimeout(10);
}

/** Then the work that runs leave behind is done too. */
export function outboxEmptied({ database }: Trail): Promise<void> {
  return until(async () => !(await database.sql.selectFrom('outbox').select('id').executeTakeFirst()));
}
