import type { ApprovalView } from '../../core/schemas/views.js';
import { formatMs, formatUsd } from '../../core/text/format.js';
import { nameOf, processLine, spending } from './run.js';
import { fields, paint, safe, status } from './text.js';

/** All that an approval covers. Nothing is shortened: the approver must see what they allow. */
export function approvalCard(approval: ApprovalView): string {
  const { id, tool, effect, externalPrincipal, decision, expiresAt, earlier, preview, spent, roles, quorum } = approval;
  const left = Date.parse(expiresAt) - Date.now();
  const head = `${id}  ${status(approval.status)}\n  ${paint('bold', safe(approval.summary))}`;
  return `${head}\n${fields({
    tool: `${tool} (${effect})${externalPrincipal ? `, as ${safe(externalPrincipal)}` : ''}`,
    arguments: safe(JSON.stringify(approval.args)),
    masked:
      approval.masked &&
      paint('yellow', `Some of this is. See it with: ledgerun approvals --run ${approval.runId} --reveal`),
    covers: safe(approval.covers),
    'done before':
      earlier && paint('yellow', `The same write has been made: ${earlier.operationId} of ${earlier.runId}`),
    preview: preview !== null && previewLines(preview),
    'evidence missing': marked(approval.missingEvidence),
    exceptions: marked(approval.exceptions),
    'way back': approval.wayBack && safe(approval.wayBack),
    cost: spent && `${approval.usd ? `${formatUsd(approval.usd)} for this call; ` : ''}so far ${spending(spent)}`,
    needs:
      (roles.length > 0 || quorum > 1 || approval.notInitiator) &&
      [
        `${quorum} with the role ${roles.join(' or ') || 'approver'}`,
        ...(approval.notInitiator ? ['not the initiator'] : []),
      ].join(', '),
    'approved by': quorum > 1 && safe(approval.approvedBy.map(({ name }) => name).join(', ')),
    'asked again': approval.askedAgain,
    run: `${approval.runId}, agent ${approval.agent}${approval.rootId === approval.runId ? '' : ` under ${approval.rootId}`}, launched by ${nameOf(approval.initiator)}`,
    process: approval.process && processLine(approval.process, approval.status === 'pending'),
    work: approval.work && safe(approval.work),
    expires: left > 0 && ['pending', 'approved'].includes(approval.status) && `in ${formatMs(left)}, at ${expiresAt}`,
    decided:
      decision && `by ${nameOf(decision.by)} at ${decision.at}${decision.reason ? `: ${safe(decision.reason)}` : ''}`,
  })}`;
}

/** Each line is marked, so that none can pass for a field of the card. */
function previewLines(preview: unknown): string {
  return marked((typeof preview === 'string' ? preview : JSON.stringify(preview, null, 2)).split(/\r?\n/));
}

function marked(lines: string[]): string {
  return lines.length === 1 ? safe(lines[0] as string) : lines.map((line) => `\n    │ ${safe(line)}`).join('');
}
