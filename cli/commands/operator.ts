import { type Command, InvalidArgumentError } from 'commander';
import { LedgerunError } from '../../core/errors.js';
import type { CredentialPage } from '../../core/schemas/gateway.js';
import type { ProcessOptions } from '../local/processes.js';
import { type Common, command, connect, wholeNumber, withConfig } from '../options.js';
import { dim, paint, print, safe, table } from '../output/text.js';

// These load Temporal's SDK, which the other commands should not have to wait for.
const processes = () => import('../local/processes.js');

export function addOperatorCommands(program: Command): void {
  program
    .command('init [dir]')
    .description('write a first ledgerun.config.ts')
    .option('--json', 'print JSON')
    .action(async (dir: string | undefined, options: Common) =>
      (await import('../local/init.js')).init(dir ?? '.', options),
    );

  withPort(
    withConfig(command(program, 'dev', 'run worker, API and Temporal in one go, with all data in one folder')),
  ).action(async (options: ProcessOptions) => (await processes()).dev(options));

  withConfig(command(program, 'worker', 'run agents, against the Temporal at TEMPORAL_ADDRESS'))
    .option('--health-port <port>', 'answer /healthz and /readyz there', wholeNumber)
    .option('--host <address>', 'where to listen for that', '127.0.0.1')
    .action(async (options: ProcessOptions) => (await processes()).worker(options));

  withPort(withConfig(command(program, 'serve', 'serve the API, against the Temporal at TEMPORAL_ADDRESS')))
    .option('--host <address>', 'where to listen', '127.0.0.1')
    .action(async (options: ProcessOptions) => (await processes()).serve(options));

  withConfig(command(program, 'doctor', 'check the config, secrets, store and Temporal, and name each fix')).action(
    async (options: Common & { config: string }) => (await import('../local/doctor.js')).doctor(options),
  );

  const credentials = program.command('credentials').description('list, lock and unlock credentials');
  command(credentials, 'list', 'list credentials', { isDefault: true }).action(async (options: Common) =>
    print(options, await connect(options).credentials.list(), credentialTable),
  );
  for (const verb of ['lock', 'unlock'] as const) {
    command(credentials, `${verb} [name]`, `${verb === 'lock' ? 'stop' : 'allow'} calls with a credential`)
      .option('--all', 'with every credential')
      .action(async (name: string | undefined, options: Common & { all?: true }) => {
        if (!name === !options.all) throw new LedgerunError('invalid', 'Name a credential, or use --all.');
        print(options, await connect(options).credentials[verb]({ name, all: options.all }), credentialTable);
      });
  }
}

function credentialTable({ credentials }: CredentialPage): string {
  const rows = credentials.map(({ name, externalPrincipal, place, source, agents, locked }) => [
    ...[name, externalPrincipal, place ?? '', source, agents.join()].map(safe),
    locked ? paint('red', `locked by ${safe(locked.by.name)} at ${locked.since}`) : 'open',
  ]);
  return table([['NAME', 'ACCOUNT', 'FOR', 'FROM', 'AGENTS', 'STATE'].map(dim), ...rows]);
}

function withPort(target: Command): Command {
  const port = (text: string): number => {
    if (wholeNumber(text) > 65535) throw new InvalidArgumentError('It must be at most 65535.');
    return Number(text);
  };
  return target.option('--port <n>', 'the port of the API; 0 picks a free one', port, 7700);
}
