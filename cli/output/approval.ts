import { formatMs } from '../../core/format.js';
import type { ApprovalView } from '../../core/schemas/views.js';
import { fields, paint, safe, status } from './text.js';

/** All that an approval covers. Nothing is shortened: the approver must see what they allow. */
export function approvalCard(approval: ApprovalView): string {
  const { id, tool, effect, externalPrincipal, decision, expiresAt } = approval;
  const left = Date.parse(expiresAt) - Date.now();
  const head = `${id}  ${status(approval.status)}\n  ${paint('bold', safe(approval.summary))}`;
  return `${head}\n${fields({
    tool: `${tool} (${effect})${externalPrincipal ? `, as ${safe(externalPrincipal)}` : ''}`,
    arguments: safe(JSON.stringify(approval.args)),
    covers: safe(approval.covers),
    'asked again': approval.askedAgain,
    run: `${approval.runId}, agent ${approval.agent}, launched by ${safe(approval.initiator.name)}`,
    work: approval.work && safe(approval.work),
    expires: left > 0 && ['pending', 'approved'].includes(approval.status) && `in ${formatMs(left)}, at ${expiresAt}`,
    decided:
      decision &&
      `by ${safe(decision.by.name)} at ${decision.at}${decision.reason ? `: ${safe(decision.reason)}` : ''}`,
  })}`;
}
