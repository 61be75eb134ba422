import { existsSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { messageOf } from '../../core/errors.js';
import type { Diagnosis } from '../../worker/doctor/diagnoses.js';
import { diagnose } from '../../worker/doctor/doctor.js';
import { type Common, connect, dataFolder, isRemote } from '../options.js';
import { count, paint, print, safe, table } from '../output/text.js';

const PATIENCE_MS = 10_000;
const COLOURS = { ok: 'green', warning: 'yellow', problem: 'red' } as const;

export async function doctor(options: Common & { config: string }): Promise<void> {
  // Someone who only talks to a server has no config, store or Temporal to check.
  const checks =
    isRemote(options) && !existsSync(options.config) ? [] : await diagnose(options.config, dataFolder(options));
  if (process.env.LEDGERUN_URL) checks.push(await checkServer());
  const problems = checks.filter(({ status }) => status === 'problem').length;
  process.exitCode = Number(problems > 0);
  const rows = checks.map(({ check, status, detail }) => [paint(COLOURS[status], status), check, safe(detail)]);
  print(
    options,
    { ok: problems === 0, checks },
    () => `${table(rows)}\n\n${problems > 0 ? `${count(problems, 'problem')} to fix.` : 'No problems.'}`,
  );
}

async function checkServer(): Promise<Diagnosis> {
  const check = 'server';
  const silence = setTimeout(PATIENCE_MS).then(() =>
    Promise.reject(new Error('It does not answer. Check LEDGERUN_URL.')),
  );
  try {
    const { you, workers } = await Promise.race([connect({}).status(), silence]);
    if (workers === 0)
      return { check, status: 'warning', detail: 'It has no worker, so runs wait. Start `ledgerun worker`.' };
    return {
      check,
      status: 'ok',
      detail: `It knows you as ${you.name}, of tenant ${you.tenant}: ${you.roles.join(', ')}`,
    };
  } catch (error) {
    return { check, status: 'problem', detail: messageOf(error) };
  }
}
