import type { JSX } from 'react';
import { useSession } from '../session.js';
import { Ask, Reason } from './dialog.js';

export function Revoke({
  id,
  onDone,
  disabled,
}: {
  id: string;
  onDone(): void;
  disabled?: boolean;
}): JSX.Element | null {
  const { client, may } = useSession();
  if (!may('approver') && !may('launcher')) return null;
  return (
    <Ask
      label="Revoke run"
      title="Stop this run for good?"
      confirm="Revoke"
      tone="danger"
      disabled={disabled}
      onSubmit={(field) => client.runs.revoke(id, { reason: field('reason') }).then(onDone)}
    >
      <p>
        <span className="id">{id}</span> and all its sub-agents make no more calls. What they have done stays done.
      </p>
      <Reason />
    </Ask>
  );
}
