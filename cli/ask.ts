import { setTimeout } from 'node:timers/promises';
import type { ApprovalView, Client } from '../client/index.js';
import { isLedgerunError } from '../core/errors.js';
import { type Common, dataArgument } from './options.js';
import { approvalCard } from './output/approval.js';
import { note } from './output/text.js';

const POLL_MS = 500;

/** Shows a request and, on a terminal, asks for the decision in place. */
export async function ask(client: Client, id: string, options: Common): Promise<void> {
  const approval = await client.approvals.get(id);
  if (approval.status !== 'pending') return;
  note(`\n${approvalCard(approval)}\n`);
  if (process.stdin.isTTY && process.stderr.isTTY && !options.json) {
    await promptUntilDecided(client, approval);
    if ((await client.approvals.get(id)).status !== 'pending') return;
  }
  const target = id + dataArgument(options);
  note(`Waiting for: ledgerun approve ${target}   or: ledgerun deny ${target}`);
}

async function promptUntilDecided(client: Client, approval: ApprovalView): Promise<void> {
  const prompting = new AbortController();
  void decidedElsewhere(client, approval.id, prompting).catch(() => {});
  try {
    await prompt(client, approval, prompting.signal);
  } catch (error) {
    if (!isLedgerunError(error) || !['conflict', 'forbidden'].includes(error.code)) throw error;
    note(error.message);
  } finally {
    prompting.abort();
  }
}

async function decidedElsewhere(client: Client, id: string, prompting: AbortController): Promise<void> {
  do await setTimeout(POLL_MS, undefined, { signal: prompting.signal });
  while ((await client.approvals.get(id)).status === 'pending');
  prompting.abort();
}

async function prompt(client: Client, { id, digest, rootId }: ApprovalView, signal: AbortSignal): Promise<void> {
  const { select, text } = await import('@clack/prompts');
  const common = { signal, output: process.stderr };
  // The first choice is the harmless one, so that a stray Enter allows nothing.
  const choices = { later: 'Leave it for someone else', approve: 'Approve', deny: 'Deny' };
  const options = Object.entries(choices).map(([value, label]) => ({ value, label }));
  const choice = await select({ message: 'Allow this?', options, ...common });
  const reason = choice === 'deny' ? await text({ message: 'Why? The agent reads this.', ...common }) : '';
  if (signal.aborted) return;
  if (typeof choice === 'symbol' || typeof reason === 'symbol') {
    note(`The run keeps waiting. To stop it: ledgerun revoke ${rootId}`);
    process.exit(130);
  }
  if (choice === 'approve') await client.approvals.approve(id, { digest });
  if (choice === 'deny') await client.approvals.deny(id, { digest, reason: reason || undefined });
}
