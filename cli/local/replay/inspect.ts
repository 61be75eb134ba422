import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { check } from '../../../core/definitions/schema.js';
import { LedgerunError, messageOf } from '../../../core/errors.js';
import { evalCase } from '../../../core/schemas/cases.js';
import { diffRuns } from '../../../replay/diff.js';
import { CASE_SUFFIX, caseOf } from '../../../replay/eval/cases.js';
import { momentOf } from '../../../replay/moment.js';
import { trajectoryOf } from '../../../replay/trajectory.js';
import type { Reading } from '../../options.js';
import { diffReport, momentReport } from '../../output/replay.js';
import { note, print, safe } from '../../output/text.js';
import { Shelf } from './shelf.js';

export async function showAt(source: string, step: string, options: Reading): Promise<void> {
  print(options, await momentOf(await Shelf.use(options, (shelf) => shelf.shown(source)), step), momentReport);
}

export async function diff(a: string, b: string, options: Reading): Promise<void> {
  const result = await Shelf.use(options, async (shelf) => {
    const trajectory = async (source: string) => trajectoryOf((await shelf.shown(source)).comparable());
    return diffRuns(await trajectory(a), await trajectory(b));
  });
  print(options, result, diffReport);
}

export async function addCase(source: string, options: Reading & { name?: string; out?: string }): Promise<void> {
  const recording = await Shelf.use(options, (shelf) => shelf.shown(source));
  const { name = recording.state.id } = options;
  const file = options.out ?? join('evals', name.replace(/[^\p{L}\p{N}_]+/gu, '-') + CASE_SUFFIX);
  const made = JSON.parse(JSON.stringify(await caseOf(recording, name)));
  check(evalCase, made, 'The case');
  writeFile(file, `${JSON.stringify(made, null, 2)}\n`, 'wx');
  if (!recording.state.end)
    note('The run has not ended, so the case expects none of the writes that are still to come.');
  print(
    options,
    { file },
    () =>
      `Wrote ${safe(file)}. It expects what the run did: change \`expect\` to what it should do, and read the file before you commit it.`,
  );
}

export function writeFile(file: string, text: string, flag = 'w'): void {
  try {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, text, { flag });
  } catch (error) {
    throw new LedgerunError('invalid', `${file} cannot be written: ${messageOf(error)}. Choose another name.`);
  }
}
