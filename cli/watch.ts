import type { ApprovalView, Client, EventView, RunView } from '../client/index.js';
import { isLedgerunError } from '../core/errors.js';
import { formatMs } from '../core/format.js';
import type { Common } from './options.js';
import { approvalCard } from './output/approval.js';
import { answerText, runStatus } from './output/run.js';
import { brief, dim, note, paint, print, safe, status } from './output/text.js';

/** Shows a run live until it ends or waits for a message, and then prints its answer. */
export async function watch(client: Client, started: RunView, options: Common): Promise<void> {
  const names = new Map<string, string>();
  for await (const event of client.runs.follow(started.id, { after: started.seq })) {
    if (event.type === 'message.awaited' || /^run\.(completed|failed|revoked)$/.test(event.type)) break;
    if (event.type === 'approval.requested') await ask(client, event, options);
    else if (!options.json) await narrate(client, event, names);
  }

  const run = await client.runs.get(started.id);
  if (run.status === 'failed' || run.status === 'revoked') process.exitCode = 1;
  if (options.json) return print(options, run, String);
  note(`${run.id} ${runStatus(run)}${run.error ? `: ${safe(run.error)}` : ''}`);
  if (run.output !== null && !process.exitCode) print(options, run.output, answerText);
  if (run.waitingFor.includes('message')) note(dim(`Reply with: ledgerun send ${run.id} TEXT`));
}

async function narrate(client: Client, event: EventView, names: Map<string, string>): Promise<void> {
  const { runId } = event;
  const content = async (ref: { digest: string } | undefined): Promise<unknown> =>
    ref && client.runs.content(runId, ref);
  if (event.type === 'call.prepared') {
    const { operationId, kind, name, attempt } = event.data;
    names.set(operationId, safe(name));
    const args = kind === 'tool' ? brief(JSON.stringify(await content(event.content.input)), 100) : '';
    note(
      kind === 'model'
        ? dim(`· model ${safe(name)}`)
        : `→ ${name} ${args}${attempt > 1 ? dim(` attempt ${attempt}`) : ''}`,
    );
  } else if (event.type === 'call.finished' && event.data.error) {
    const { operationId, outcome, reaction, retryInMs = 0 } = event.data;
    const next = reaction === 'retry' ? dim(` (retry in ${formatMs(retryInMs)})`) : '';
    note(
      `  ${names.get(operationId) ?? operationId} ${status(outcome)}: ${brief(String(await content(event.content.error)), 200)}${next}`,
    );
    if (reaction === 'settle')
      note(paint('yellow', `  If it stays unknown, check the vendor, then: ledgerun settle ${operationId}`));
  } else if (event.type === 'call.denied') {
    note(`  ${safe(event.data.name)} ${status('denied')}: ${brief(String(await content(event.content.error)), 200)}`);
  } else if (event.type === 'budget.reached' || event.type === 'journal.diverged') {
    const { pause } = await client.runs.get(runId);
    if (pause) note(paint('yellow', `Paused. ${pause} See: ledgerun resume --help`));
  } else if (
    /^(approval\.(approved|expired)|operation\.settled|reconcile\.finished|call\.late|run\.resumed)$/.test(event.type)
  ) {
    note(dim(`  ${event.type.replace('.', ' ')}`));
  }
}

async function ask(client: Client, event: EventView & { type: 'approval.requested' }, options: Common): Promise<void> {
  const approval = await client.approvals.get(event.data.approvalId);
  if (approval.status !== 'pending') return;
  note(`\n${approvalCard(approval)}\n`);
  if (!process.stdin.isTTY || !process.stderr.isTTY || options.json) {
    return note(`Waiting for: ledgerun approve ${approval.id}   or: ledgerun deny ${approval.id}`);
  }
  const prompting = new AbortController();
  void decidedElsewhere(client, event, prompting).catch(() => {});
  try {
    await prompt(client, approval, prompting.signal);
  } catch (error) {
    if (!isLedgerunError(error) || error.code !== 'conflict') throw error;
    note(error.message);
  } finally {
    prompting.abort();
  }
}

async function decidedElsewhere(
  client: Client,
  request: EventView & { type: 'approval.requested' },
  prompting: AbortController,
): Promise<void> {
  for await (const { type, data } of client.runs.follow(request.runId, {
    after: request.seq,
    signal: prompting.signal,
  })) {
    if ('approvalId' in data && data.approvalId === request.data.approvalId && type !== 'approval.joined') break;
  }
  prompting.abort();
}

async function prompt(client: Client, { id, digest, runId }: ApprovalView, signal: AbortSignal): Promise<void> {
  const { select, text } = await import('@clack/prompts');
  const common = { signal, output: process.stderr };
  // The first choice is the harmless one, so that a stray Enter allows nothing.
  const choices = { later: 'Leave it for someone else', approve: 'Approve', deny: 'Deny' };
  const options = Object.entries(choices).map(([value, label]) => ({ value, label }));
  const choice = await select({ message: 'Allow this?', options, ...common });
  const reason = choice === 'deny' ? await text({ message: 'Why? The agent reads this.', ...common }) : '';
  if (signal.aborted) return;
  if (typeof choice === 'symbol' || typeof reason === 'symbol') {
    note(`The run keeps waiting. To stop it: ledgerun revoke ${runId}`);
    process.exit(130);
  }
  if (choice === 'approve') await client.approvals.approve(id, { digest });
  if (choice === 'deny') await client.approvals.deny(id, { digest, reason: reason || undefined });
}
