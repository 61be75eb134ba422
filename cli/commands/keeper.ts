import type { Command } from 'commander';
import { type Common, command, connect, isRemote } from '../options.js';
import { retentionLine } from '../output/run.js';
import { print } from '../output/text.js';

// These open the store, which the other commands should not have to wait for.
const store = () => import('../local/store.js');
const erasure = () => import('../local/erase.js');

export function addStoreCommands(program: Command): void {
  const keys = program.command('keys').description('show and rotate keys');
  command(keys, 'public', 'print the key with which anyone can verify exports and checkpoints')
    .option('--all', 'also the earlier ones, one on each line')
    .action(async (options: Common & { all?: boolean }) => {
      const all = isRemote(options)
        ? (await connect(options).checkpoint()).keys
        : await (await store()).publicKeys(options);
      print(options, { key: all.at(-1), keys: all }, () => (options.all ? all : all.slice(-1)).join('\n'));
    });
  command(keys, 'rotate', 'add a new master key; all old data stays readable')
    .option('--signing', 'also sign with a new key')
    .option('--stage', 'only add it, so that every machine can get it before the next `rotate` puts it to work')
    .action(async (options: Common & { signing?: boolean; stage?: boolean }) => (await store()).rotate(options));

  command(program, 'backup <dir>', 'copy the embedded stores, while they run, into a new folder').action(
    async (dir: string, options: Common) => (await store()).backupTo(dir, options),
  );
  command(
    program,
    'restore [dir]',
    'put a backup in place and pause its open runs; without one, pause those of a store that you have restored',
  ).action(async (dir: string | undefined, options: Common) => (await store()).restoreFrom(dir, options));

  command(program, 'keep <run>', "hold a run's content against expiry and erasure")
    .option('--release', 'let it expire again')
    .action(async (id: string, options: Common & { release?: boolean }) => {
      print(
        options,
        await connect(options).runs.keep(id, !options.release),
        (run) => `${run.id}: ${retentionLine(run)}`,
      );
    });
  command(program, 'subject <id>', 'list what is held about a data subject').action(
    async (subject: string, options: Common) => (await erasure()).showHoldings(subject, options),
  );
  command(program, 'erase [run]', "destroy the content of a run, or of all a data subject's runs; the journal stays")
    .option('--subject <id>')
    .option('--dry-run', 'only say what would go')
    .option('--yes', 'do not ask on a terminal')
    .action(async (run: string | undefined, options: Common) => (await erasure()).erase(run, options));
}
