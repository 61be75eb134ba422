import { type Command, Option } from 'commander';
import type { ApprovalView, OperationView, RunView } from '../../client/index.js';
import type { BudgetSettings } from '../../core/definitions/limits.js';
import { LedgerunError } from '../../core/errors.js';
import type { RevocationRequest } from '../../core/schemas/requests.js';
import { approvalStatuses } from '../../core/state/run.js';
import {
  all,
  budgetOf,
  type Common,
  command,
  connect,
  json,
  type Reasoned,
  withBudgetOptions,
  withReadingOptions,
} from '../options.js';
import { approvalCard } from '../output/approval.js';
import { operationTree, runStatus } from '../output/run.js';
import { count, note, print } from '../output/text.js';

export function addApproverCommands(program: Command): void {
  withReadingOptions(command(program, 'approvals', 'list approval requests'))
    .addOption(new Option('--status <status>').choices([...approvalStatuses, 'all']).default('pending'))
    .option('--run <run>', 'only those of one run and its descendants')
    .action(async (options: Common & { status: ApprovalView['status'] | 'all'; run?: string }) => {
      const client = connect(options);
      const query = { status: options.status === 'all' ? undefined : options.status, run: options.run, limit: 200 };
      const approvals = await all('approvals', (after?: string) => client.approvals.list({ ...query, after }));
      print(options, { approvals, next: null }, () => approvals.map(approvalCard).join('\n\n') || 'There are none.');
    });

  command(program, 'approve <approval>', 'approve a request')
    .option('--digest <digest>', 'approve only if the request has this digest')
    .option('--args <json>', 'approve these arguments instead; the agent is told', json)
    .option('--reason <text>', 'why, for the record')
    .action(async (id: string, options: Reasoned & { digest?: string; args?: unknown }) => {
      const { approvals } = connect(options);
      // A request never changes, so its id stands for its digest.
      const digest = options.digest ?? (await approvals.get(id)).digest;
      const decided = await approvals.approve(id, { digest, args: options.args, reason: options.reason });
      print(options, decided, approvalCard);
      if (decided.id !== id && decided.approvedBy.length === 0)
        note(`Your edit is a new request, which is not approved yet. If it is right: ledgerun approve ${decided.id}`);
    });

  command(program, 'deny <approval>', 'deny a request')
    .option('--reason <text>', 'why; the agent reads this')
    .action(async (id: string, options: Reasoned) => {
      print(options, await connect(options).approvals.deny(id, { reason: options.reason }), approvalCard);
    });

  command(program, 'withdraw <approval>', 'take back an approval, a grant, or your vote')
    .option('--reason <text>', 'why; the agent reads this')
    .action(async (id: string, options: Reasoned) => {
      print(options, await connect(options).approvals.withdraw(id, { reason: options.reason }), approvalCard);
    });

  command(
    program,
    'revoke [run]',
    'stop a run and its descendants, or all runs that match: no call is admitted afterwards',
  )
    .option('--agent <name>')
    .option('--initiator <name>')
    .option('--work <ref>')
    .option('--reason <text>', 'why, for the record')
    .action(revoke);

  withBudgetOptions(command(program, 'resume <run>', 'let a paused run go on, under new limits for the whole run'))
    .option('--tenant', "the limits are the tenant's, for today")
    .option('--reason <text>', 'why, for the record')
    .action(async (id: string, options: Reasoned & BudgetSettings & { tenant?: boolean }) => {
      const request = { [options.tenant ? 'tenantBudget' : 'budget']: budgetOf(options), reason: options.reason };
      const run = await connect(options).runs.resume(id, request);
      print(options, run, runLine);
      if (run.needsPerson && /budget|breaker/.test(run.waitingFor.join()))
        note(`A sub-agent is still paused. See which: ledgerun show ${id}`);
    });

  command(program, 'settle [operation]', 'say how a write with an unknown outcome ended; alone, list those writes')
    .addOption(new Option('--outcome <outcome>').choices(['succeeded', 'failed']))
    .option('--result <json>', 'what the agent is told that the write returned', json)
    .option('--reason <text>', 'how you know')
    .action(settle);
}

async function revoke(id: string | undefined, { json, data, ...request }: Common & RevocationRequest): Promise<void> {
  if (Boolean(id) === Boolean(request.agent ?? request.initiator ?? request.work)) {
    throw new LedgerunError('invalid', 'Name a run, or else use --agent, --initiator or --work.');
  }
  const { runs } = connect({ data });
  const stillOut = (calls: string[]): string =>
    calls.length > 0 ? `\nThese calls had left already: ${calls.join(', ')}` : '';
  if (id) return print({ json }, await runs.revoke(id, request), (run) => runLine(run) + stillOut(run.inFlight));
  print(
    { json },
    await runs.revokeAll(request),
    ({ revoked, inFlight }) => [`Revoked ${count(revoked.length, 'run')}.`, ...revoked].join('\n') + stillOut(inFlight),
  );
}

async function settle(
  id: string | undefined,
  options: Reasoned & { outcome?: 'succeeded' | 'failed'; result?: unknown },
): Promise<void> {
  const { outcome, result, reason } = options;
  const { writes } = connect(options);
  if (id === undefined && !outcome) {
    const operations = await all('operations', (after?: string) => writes.list({ status: 'unknown', after }));
    return print(
      options,
      { operations, next: null },
      () => operations.map(writeCard).join('\n\n') || 'No outcome is unknown.',
    );
  }
  if (id === undefined || !outcome || !reason) {
    const usage = `ledgerun settle ${id ?? 'OPERATION'} --outcome succeeded|failed --reason "what you saw"`;
    throw new LedgerunError('invalid', `Check at the vendor whether the write took place, then: ${usage}`);
  }
  print(options, await writes.settle(id, { outcome, result, reason }), writeCard);
}

function writeCard(operation: OperationView): string {
  return `${operation.runId}\n${operationTree([operation])}`;
}

function runLine(run: RunView): string {
  return `${run.id} ${runStatus(run)}`;
}
