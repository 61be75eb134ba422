import type { Command } from 'commander';
import { crosscheck } from '../../core/crosscheck.js';
import type { CallsQuery } from '../../core/schemas/gateway.js';
import type { Verification } from '../../core/schemas/views.js';
import type { Columns } from '../local/audit-log.js';
import { all, type Common, command, connect, wholeNumber } from '../options.js';
import { attributionCard, crosscheckReport } from '../output/attribution.js';
import { count, dim, paint, print, safe } from '../output/text.js';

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
    .option('--since <date>', 'leave out our calls before this')
    .option('--until <date>', 'leave out our calls from this on')
    .action(async (file: string, { json, data, account, since, until, ...columns }: Common & Columns & CallsQuery) => {
      const entries = (await import('../local/audit-log.js')).readAuditLog(file, columns);
      const client = connect({ data });
      const calls = await all('calls', (after?: string) => client.calls({ account, since, until, after, limit: 1000 }));
      const result = crosscheck(entries, calls, account);
      print({ json }, result, crosscheckReport);
      if (result.foreign.length + result.missing.length > 0) process.exitCode = 1;
    });

  command(program, 'verify', 'check every event and all content, and name the first bad event')
    .option('--run <run>', 'only this run')
    .action(async (options: Common & { run?: string }) => {
      const { LEDGERUN_URL: url, LEDGERUN_DATABASE_URL: database } = process.env;
      const result =
        url && !database && options.data === undefined
          ? await connect(options).verify({ run: options.run })
          : await (await import('../local/store.js')).verify(options);
      print(options, result, verdict);
      if (!result.ok) process.exitCode = 1;
    });
}

function verdict({ ok, runs, events, content, faults }: Verification): string {
  if (ok)
    return `${paint('green', 'Verified')}: ${count(runs, 'run')}, ${count(events, 'event')}, ${count(content, 'piece')} of content.`;
  const lines = faults.map(({ runId, seq, problem }) => `Event ${seq} of ${safe(runId)} ${problem}.`);
  return [`${paint('red', 'Verification failed')}.`, ...lines].join('\n');
}
