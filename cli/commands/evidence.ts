import { writeFileSync } from 'node:fs';
import type { Command } from 'commander';
import type { RunView } from '../../client/index.js';
import { LedgerunError, messageOf } from '../../core/errors.js';
import { outlineOf } from '../../core/report/outline.js';
import type { UndoOutput } from '../../core/schemas/report.js';
import { ask } from '../ask.js';
import { type Common, command, connect, type Reasoned, withReadingOptions } from '../options.js';
import { approvalCard } from '../output/approval.js';
import { reportText } from '../output/report.js';
import { runStatus } from '../output/run.js';
import { note, paint, print, safe } from '../output/text.js';

export function addReportCommand(program: Command): void {
  withReadingOptions(command(program, 'report <run>', 'print what the runtime saw, beside what the agent said'))
    .option('--artifact <name>', 'only where this came from: a name, NAME@NUMBER, an id or a SHA-256')
    .option('--html <file>', 'write it as one page')
    .option('--prov', 'print its provenance as PROV-JSON')
    .action(async (id: string, options: Common & { artifact?: string; html?: string; prov?: boolean }) => {
      const { runs } = connect(options);
      const { artifact, html: file } = options;
      if (options.prov) return print({ json: true }, await runs.provenance(id, { artifact }), String);
      const report = await runs.report(id, { artifact });
      if (file === undefined) return print(options, report, () => reportText(outlineOf(report)));
      const page = (await import('../output/report-page.js')).reportPage(id, outlineOf(report));
      try {
        writeFileSync(file, page, { mode: 0o600 });
      } catch (error) {
        throw new LedgerunError('invalid', `The page cannot be written: ${messageOf(error)}`);
      }
      print(options, { file }, () => `Wrote ${file}. It holds the run's content, unencrypted.`);
    });
}

export function addEvidenceDecisions(program: Command): void {
  const line = (run: RunView): string => `Recorded. ${run.id} is ${runStatus(run)}.`;
  command(program, 'except <run> <id>', 'accept a gap, or that a criterion is not met; `report` shows their ids')
    .requiredOption('--reason <text>', 'why, for the record')
    .action(async (runId: string, id: string, options: Common & { reason: string }) => {
      print(options, await connect(options).runs.except(runId, { for: id, reason: options.reason }), line);
    });

  command(program, 'signoff <run> <task>', 'sign off a task, for its artifacts as they are now')
    .option('--role <role>', 'in which role, if you have several that it asks for')
    .option('--reason <text>', 'why, for the record')
    .action(async (runId: string, task: string, { role, reason, ...options }: Reasoned & { role?: string }) => {
      print(options, await connect(options).runs.signOff(runId, { task, role, reason }), line);
    });

  command(program, 'undo <id>', "reverse a run's writes, or one operation; it shows its plan first")
    .option('--yes', 'approve the plan without asking')
    .option('--reason <text>', 'why, for the record')
    .action(undo);
}

async function undo(id: string, options: Reasoned & { yes?: boolean }): Promise<void> {
  const client = connect(options);
  const operation = id.startsWith('op_') ? id : undefined;
  const runId = operation ? ((await client.who(id, { limit: 1 })).matches[0]?.run.id as string) : id;
  let run = await client.runs.wait((await client.runs.undo(runId, { operation, reason: options.reason })).id);
  const [plan] = (await client.approvals.list({ run: run.id, status: 'pending' })).approvals;
  if (plan && options.yes) {
    note(approvalCard(plan));
    await client.approvals.approve(plan.id, { digest: plan.digest });
  } else if (plan) await ask(client, plan.id, options);

  run = await client.runs.wait(run.id);
  const output = run.output as UndoOutput | null;
  if (output?.left.length !== 0) process.exitCode = 1;
  print(options, run, () =>
    [
      ...(output?.undone ?? []).map(({ summary }) => `${paint('green', 'undone')}  ${safe(summary)}`),
      ...(output?.left ?? []).map(({ summary, why }) => `${paint('yellow', 'left')}    ${safe(`${summary} (${why})`)}`),
      `${run.id} ${runStatus(run)}${run.error ? `: ${safe(run.error)}` : ''}`,
    ].join('\n'),
  );
}
