import { isLedgerunError, LedgerunError } from '../../core/errors.js';
import type { Erasure } from '../../core/schemas/trust.js';
import { type Copy, type Erased, eraseCopies } from '../../worker/copies.js';
import { type Common, connect, dataFolder } from '../options.js';
import { holdingsTable } from '../output/holdings.js';
import { count, note, print, safe } from '../output/text.js';

type Result = Erasure & { copies: Copy[] };

export async function showHoldings(subject: string, options: Common): Promise<void> {
  const client = connect(options);
  const [{ runs }, { you }] = await Promise.all([client.holdings(subject), client.status()]);
  const what = { tenant: you.tenant, runs, spared: [], subject, dryRun: true };
  const copies = await eraseCopies(dataFolder(options), what);
  print(options, { runs, copies }, (result) => linesOf(result, 'There is').join('\n'));
}

export async function erase(
  run: string | undefined,
  options: Common & { subject?: string; dryRun?: boolean; yes?: boolean },
): Promise<void> {
  const { subject, dryRun = false } = options;
  if (!run === !subject) throw new LedgerunError('invalid', 'Name a run, or else use --subject.');
  if (!dryRun && !options.yes && process.stdin.isTTY) {
    note(describe(await eraseEverywhere({ run, subject, dryRun: true }, options)));
    const { confirm } = await import('@clack/prompts');
    if ((await confirm({ message: 'Erase this for good?', initialValue: false, output: process.stderr })) !== true) {
      process.exitCode = 1;
      return;
    }
  }
  const result = await eraseEverywhere({ run, subject, dryRun }, options);
  const { runs, copies } = result;
  const isLeft = runs.some(({ blocked }) => blocked) || copies.some(({ left }) => left);
  if (isLeft || runs.length + copies.length === 0) process.exitCode = 1;
  print(options, result, describe);
}

async function eraseEverywhere(
  request: { run: string | undefined; subject: string | undefined; dryRun: boolean },
  options: Common,
): Promise<Result> {
  const { run, subject, dryRun } = request;
  const client = connect(options);
  const { tenant } = (await client.status()).you;
  const inCopies = (runs: Erased['runs'], spared: string[]): Promise<Copy[]> =>
    eraseCopies(dataFolder(options), { tenant, runs, spared, subject, dryRun });
  try {
    const erasure = await client.erase(request);
    const erased = erasure.runs.filter(({ blocked }) => !blocked);
    const spared = erasure.runs.filter(({ blocked }) => blocked).map(({ id }) => id);
    return { ...erasure, copies: await inCopies(erased, spared) };
  } catch (error) {
    // It may be a fork, or a run from after a restored backup.
    const copies =
      run && isLedgerunError(error) && error.code === 'not_found'
        ? await inCopies([{ id: run, ancestors: [] }], [])
        : [];
    if (copies.length === 0) throw error;
    return { runs: [], copies, dryRun, at: new Date().toISOString() };
  }
}

function describe(result: Result): string {
  const verb = result.dryRun ? 'Would erase' : 'Erased';
  const left = result.runs.filter(({ blocked }) => blocked).length;
  const own = `${verb} the content of ${count(result.runs.length - left, 'run')}${left > 0 ? `, and not that of ${left}` : ''}.`;
  return linesOf(result, verb, own).join('\n');
}

function linesOf({ runs, copies }: Pick<Result, 'runs' | 'copies'>, verb: string, ...own: string[]): string[] {
  const lineOf = ({ folder, runs, left }: Copy): string =>
    `${verb} the content of ${count(runs.length, 'run')} in ${folder}.${left ? ` What else is there goes only with that folder. (${safe(left)})` : ''}`;
  return [...(runs.length === 0 && copies.length > 0 ? [] : [holdingsTable({ runs }), ...own]), ...copies.map(lineOf)];
}
