import { LedgerunError } from '../../core/errors.js';
import { type Copy, eraseCopies } from '../../worker/copies.js';
import { type Common, connect, dataFolder } from '../options.js';
import { holdingsTable } from '../output/holdings.js';
import { count, note, print, safe } from '../output/text.js';

export async function erase(
  run: string | undefined,
  options: Common & { subject?: string; dryRun?: boolean; yes?: boolean },
): Promise<void> {
  const { subject, dryRun = false } = options;
  if (!run === !subject) throw new LedgerunError('invalid', 'Name a run, or else use --subject.');
  const client = connect(options);
  if (!dryRun && !options.yes && process.stdin.isTTY) {
    note(holdingsTable(await client.erase({ run, subject, dryRun: true })));
    const { confirm } = await import('@clack/prompts');
    if ((await confirm({ message: 'Erase this for good?', initialValue: false, output: process.stderr })) !== true) {
      process.exitCode = 1;
      return;
    }
  }
  const [{ you }, result] = [await client.status(), await client.erase({ run, subject, dryRun })];
  const runs = result.runs.filter(({ blocked }) => !blocked).map(({ id }) => id);
  const spared = result.runs.filter(({ blocked }) => blocked).map(({ id }) => id);
  const copies = await eraseCopies(dataFolder(options), { tenant: you.tenant, runs, spared, subject, dryRun });
  const left = spared.length;
  if (left > 0 || result.runs.length + copies.length === 0 || copies.some((copy) => copy.left)) process.exitCode = 1;

  const erased = (ids: string[]): string =>
    `${dryRun ? 'Would erase' : 'Erased'} the content of ${count(ids.length, 'run')}`;
  const lineOf = (copy: Copy): string =>
    `${erased(copy.erased)} in ${copy.folder}.${copy.left ? ` It may hold more, so remove that folder. (${safe(copy.left)})` : ''}`;
  print(options, { ...result, copies }, () =>
    [
      holdingsTable(result),
      `${erased(runs)}${left > 0 ? `, and not that of ${left}` : ''}.`,
      ...copies.map(lineOf),
    ].join('\n'),
  );
}
