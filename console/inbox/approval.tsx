import { type JSX, useState } from 'react';
import type { ApprovalView } from '../../client/index.js';
import { lackedRoles } from '../../core/decisions/roles.js';
import { formatUsd } from '../../core/text/format.js';
import { Facts, Notice, Problem, RunLink, Text } from '../parts/basics.js';
import { Ask, Reason } from '../parts/dialog.js';
import { Revoke } from '../parts/revoke.js';
import { Value } from '../parts/value.js';
import { useAct, useSession } from '../session.js';
import { Card, spending } from './card.js';
import { Edit } from './edit.js';

export function ApprovalCard({ approval: given, stale }: { approval: ApprovalView; stale?: string }): JSX.Element {
  const { client, revealing, status } = useSession();
  const [approval, setApproval] = useState(given);
  const [done, setDone] = useState<string>();
  const { act, isBusy, error } = useAct();
  const { id, digest, args, effect, masked, quorum, roles, approvedBy, earlier, spent, usd } = approval;
  const isOver = isBusy || Boolean(done ?? stale);
  const lacked = lackedRoles(status.you, approval);
  const disabled = isOver || lacked !== undefined;
  const approve = async (more?: { args: unknown; reason?: string }): Promise<void> => {
    const decided = await client.approvals.approve(id, { digest, ...more });
    if (decided.approvedBy.length === 0) return setDone('Your edit is a new request, which is not approved yet.');
    setDone(
      decided.status === 'pending' ? 'You approved. Others must too.' : more ? 'Replaced by your edit' : 'You approved',
    );
  };
  const fields = Object.entries(typeof args === 'object' && args ? args : {});
  const actions = (
    <>
      {!done && approvedBy.some((one) => one.id === status.you.id) ? (
        <button
          type="button"
          disabled={disabled}
          onClick={() =>
            act(() => client.approvals.withdraw(id, { digest }).then(() => setDone('You took your vote back')))
          }
        >
          Take my vote back
        </button>
      ) : (
        <button type="button" className="primary" disabled={disabled} onClick={() => act(() => approve())}>
          Approve
        </button>
      )}
      <Ask
        label="Deny"
        title="Deny this request?"
        confirm="Deny"
        tone="danger"
        disabled={disabled}
        onSubmit={(field) =>
          client.approvals.deny(id, { digest, reason: field('reason') }).then(() => setDone('You denied'))
        }
      >
        <Reason label="What the agent should know" />
      </Ask>
      {fields.length > 0 && <Edit fields={fields} disabled={disabled || masked} onSubmit={approve} />}
      {masked && (
        <button
          type="button"
          disabled={disabled}
          onClick={() => act(async () => setApproval(await revealing.approvals.get(id)))}
        >
          Reveal masked values
        </button>
      )}
      <Revoke id={approval.rootId} disabled={isOver} onDone={() => setDone('You revoked the run')} />
    </>
  );
  return (
    <Card
      kind={`approval · ${effect}`}
      tone={effect === 'irreversible' ? 'bad' : 'open'}
      title={approval.summary}
      runId={approval.runId}
      asker={approval}
      state={done ?? stale}
      actions={actions}
    >
      <p className="soft">
        <Text>{approval.description}</Text>
      </p>
      {lacked && <Notice>Deciding this needs the role {lacked.join(' or ')}.</Notice>}
      {approval.askedAgain && <Notice>{approval.askedAgain}</Notice>}
      {earlier && (
        <Notice tone="bad">
          The same write has succeeded before, in <RunLink id={earlier.runId} />.
        </Notice>
      )}
      {approval.missingEvidence.map((line) => (
        <Notice key={line}>
          Missing evidence: <Text>{line}</Text>
        </Notice>
      ))}
      {approval.exceptions.map((line) => (
        <Notice key={line}>
          Exception: <Text>{line}</Text>
        </Notice>
      ))}
      {fields.length > 0 && (
        <div className="well">
          <Value of={args} />
        </div>
      )}
      {approval.preview !== null && (
        <>
          <h3>What will change</h3>
          <Value of={approval.preview} />
        </>
      )}
      <Facts
        of={[
          ['Your yes covers', approval.covers],
          ['Way back', approval.wayBack],
          ['Account', approval.externalPrincipal ?? 'The tool names none.'],
          [
            'Cost',
            `${usd ? `${formatUsd(usd)} for this call` : 'The call has no price'}${spent ? `. So far: ${spending(spent)}` : ''}.`,
          ],
          [
            'Needs',
            (quorum > 1 || roles.length > 0) &&
              `${quorum} of ${roles.join(' or ') || 'the approvers'}${approvedBy.length > 0 ? `; so far ${approvedBy.map(({ name }) => name).join(', ')}` : ''}`,
          ],
          ['Expires', new Date(approval.expiresAt).toLocaleString()],
        ]}
      />
      <Problem error={error} />
    </Card>
  );
}
