import { type JSX, useState } from 'react';
import type { OperationView, RunView } from '../../client/index.js';
import { limits } from '../../core/limits.js';
import { MASKED } from '../../core/text/masks.js';
import { typedValue } from '../../core/text/typed.js';
import { Facts, Field, Notice, Problem } from '../parts/basics.js';
import { Ask, Reason } from '../parts/dialog.js';
import { Revoke } from '../parts/revoke.js';
import { parsed, Value } from '../parts/value.js';
import { useAct, useSession } from '../session.js';
import { Card } from './card.js';

export function UnknownCard({
  run,
  stale,
  ...given
}: {
  write: OperationView;
  /** All of them, where the excerpt is cut. */
  args?: unknown;
  run: RunView;
  stale?: string;
}): JSX.Element {
  const { client, revealing, may } = useSession();
  const [{ write, args }, setShown] = useState(given);
  const { act, error } = useAct();
  const reveal = async (): Promise<void> => {
    const { operations } = await revealing.writes.list({ status: 'unknown', run: run.id, limit: limits.pageSize });
    const whole =
      args === undefined ? undefined : await revealing.runs.content(run.id, write.input).catch(() => undefined);
    setShown({ write: operations.find(({ id }) => id === write.id) ?? write, args: whole });
  };
  const [done, setDone] = useState<string>();
  const disabled = Boolean(done ?? stale);
  const last = write.calls.at(-1);
  const settle =
    (outcome: 'succeeded' | 'failed') =>
    async (field: (name: string) => string | undefined): Promise<void> => {
      const result = field('result');
      await client.writes.settle(write.id, {
        outcome,
        result: result && typedValue(result),
        reason: field('reason') ?? '',
      });
      setDone('You settled it');
    };
  const actions = (
    <>
      <Ask
        label="It happened"
        title="Settle as done"
        confirm="Settle"
        disabled={disabled || !may('settler')}
        onSubmit={settle('succeeded')}
      >
        <Reason label="How you know" required />
        <Field label="The result for the agent, such as the vendor's id (optional)">
          <input name="result" />
        </Field>
      </Ask>
      <Ask
        label="It did not happen"
        title="Settle as not done"
        confirm="Settle"
        tone="danger"
        disabled={disabled || !may('settler')}
        onSubmit={settle('failed')}
      >
        <p>The agent may then try again. If the vendor is only slow, that would do it twice.</p>
        <Reason label="How you know" required />
      </Ask>
      {JSON.stringify([write, args]).includes(MASKED) && (may('settler') || may('revealer')) && (
        <button type="button" disabled={disabled} onClick={() => act(reveal)}>
          Reveal masked values
        </button>
      )}
      {!run.endedAt && <Revoke id={run.rootId} disabled={disabled} onDone={() => setDone('You revoked the run')} />}
    </>
  );
  return (
    <Card
      kind="unknown outcome"
      tone="bad"
      title={`Did ${write.name} happen?`}
      runId={run.id}
      asker={run}
      state={done ?? stale}
      actions={actions}
    >
      <p className="soft">
        It was sent, and no answer says what became of it. Look at the vendor's own records.
        {!may('settler') && ' Settling needs the role settler.'}
      </p>
      <div className="well">
        <Value of={args ?? parsed(write.input.excerpt)} />
        {args === undefined && write.input.excerpt.length >= limits.excerptChars && (
          <Notice>This is only the start of its arguments. Seeing all needs the role reader.</Notice>
        )}
      </div>
      <Facts
        of={[
          ['Sent', last && new Date(last.startedAt).toLocaleString()],
          ['Error', last?.error?.message],
          ['Account', write.externalPrincipal ?? 'The tool names none.'],
          ['Look for', last?.vendorRequestId ?? write.idempotencyKey],
          [
            'Automatic look',
            write.reconcile && `${write.reconcile.finding.replace('_', ' ')}. ${write.reconcile.evidence ?? ''}`,
          ],
        ]}
      />
      <Problem error={error} />
    </Card>
  );
}
