import type { Command } from 'commander';
import { crosscheck } from '../../core/crosscheck.js';
import { LedgerunError } from '../../core/errors.js';
import type { CallsQuery } from '../../core/schemas/gateway.js';
import type { Columns } from '../local/audit-log.js';
import {
  all,
  type Common,
  command,
  connect,
  isRemote,
  type Reading,
  repeated,
  wholeNumber,
  withReadingOptions,
} from '../options.js';
import { attributionCard, crosscheckReport } from '../output/attribution.js';
import { dim, note, print } from '../output/text.js';
import { exportSummary, exportVerdict, storeVerdict } from '../output/verification.js';

export function addAuditorCommands(program: Command): void {
  command(program, 'who <id>', 'attribute a vendor request id, idempotency key, call id, resource id or account')
    .option('--limit <n>', 'how many calls, newest first (default: 50)', wholeNumber)
    .option('--after <cursor>', 'go on from an earlier answer')
    .action(async (id: string, { json, data, ...query }: Common & { limit?: number; after?: string }) => {
      print({ json }, await connect({ data }).who(id, query), ({ matches, next }) =>
        [...matches.map(attributionCard), ...(next ? [dim(`For more, add: --after ${next}`)] : [])].join('\n\n'),
      );
    });

  command(program, 'crosscheck <file>', "compare a vendor's audit log (CSV, JSON or JSON Lines) with our calls")
    .option('--request-id <column>', "the column of the vendor's request id")
    .option('--key <column>', 'the column of the idempotency key')
    .option('--call-id <column>', 'the column of X-Action-Call')
    .option('--status <column>', 'the column that says how the request ended')
    .option('--account <principal>', 'whose log it is (default: the accounts that it matches)')
    .option('--tenant <name>', "a tenant that uses the account; may be repeated (default: the token's)", repeated)
    .option('--since <date>', 'leave out our calls before this')
    .option('--until <date>', 'leave out our calls from this on')
    .action(compare);

  withReadingOptions(command(program, 'export <run>', 'write a run and its descendants, with proofs, to one file'))
    .requiredOption('--out <file>')
    .option('--content', 'include prompts, arguments and results, masked unless --reveal')
    .option('--checkpoint <path>', 'prove that the log extends this earlier checkpoint; may be repeated', repeated)
    .action(async (id: string, options: Reading & { out: string }) => {
      const result = await (await import('../local/exports.js')).exportTo(id, options);
      if (!result.intact) process.exitCode = 1;
      const { ok: _, ...facts } = result;
      print(
        options,
        { file: options.out, ...facts },
        () => `Wrote ${options.out}.\n${result.intact ? exportSummary(result) : exportVerdict(result)}`,
      );
    });

  command(program, 'checkpoint', "print the log's signed checkpoint, to keep somewhere else").action(
    async (options: Common) => {
      print(options, await connect(options).checkpoint(), ({ checkpoint }) => checkpoint.trimEnd());
    },
  );

  command(program, 'verify [file]', 'check an export, with no server or store; without a file, check the store')
    .option(
      '--key <key>',
      'for a file: the verifier key that you trust, or a file that holds it; may be repeated',
      repeated,
    )
    .option(
      '--checkpoint <path>',
      'an earlier checkpoint, a folder of them or a URL, which the log must extend; may be repeated',
      repeated,
    )
    .option('--run <run>', 'for the store: only this run')
    .action(verify);
}

async function compare(file: string, options: Common & Columns & CallsQuery & { tenant?: string[] }): Promise<void> {
  const { json, data, account, since, until, tenant: tenants, ...columns } = options;
  const entries = (await import('../local/audit-log.js')).readAuditLog(file, columns);
  const callsOf = (tenant?: string) => {
    const client = connect({ data }, tenant);
    return all('calls', (after?: string) => client.calls({ account, since, until, after, limit: 1000 }));
  };
  const calls = await Promise.all([...new Set(tenants ?? [undefined])].map(callsOf));
  const result = crosscheck(entries, calls.flat(), account);
  print({ json }, result, crosscheckReport);
  if (result.foreign.length > 0 && !tenants)
    note("Only this tenant's calls were compared. If others use the account too, name each with --tenant.");
  if (result.foreign.length + result.missing.length > 0) process.exitCode = 1;
}

async function verify(
  file: string | undefined,
  options: Common & { run?: string; key?: string[]; checkpoint?: string[] },
): Promise<void> {
  if (file === undefined ? options.key : options.run)
    throw new LedgerunError('invalid', '--key goes with a file, and --run with the store.');
  if (file !== undefined) {
    const result = await (await import('../local/exports.js')).verifyFile(file, options);
    process.exitCode = Number(!result.ok);
    return print(options, result, exportVerdict);
  }
  const checkpoints = await (await import('../local/checkpoints.js')).readCheckpoints(options.checkpoint);
  const result = isRemote(options)
    ? await connect(options).verify({ run: options.run, checkpoints })
    : await (await import('../local/store.js')).verify(options, checkpoints);
  process.exitCode = Number(!result.ok);
  print(options, result, storeVerdict);
}
