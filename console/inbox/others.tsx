import { type JSX, useState } from 'react';
import type { OperationView, RunView } from '../../client/index.js';
import { formatMs } from '../../core/format.js';
import { Facts, Field, Text } from '../parts/basics.js';
import { Ask, Reason } from '../parts/dialog.js';
import { Revoke } from '../parts/revoke.js';
import { parsed, Value } from '../parts/value.js';
import { to } from '../place.js';
import { useSession } from '../session.js';
import { Card, spending } from './card.js';

export function UnknownCard({
  write,
  run,
  stale,
}: {
  write: OperationView;
  run: RunView;
  stale?: string;
}): JSX.Element {
  const { client, may } = useSession();
  const [done, setDone] = useState<string>();
  const disabled = Boolean(done ?? stale);
  const last = write.calls.at(-1);
  const settle =
    (outcome: 'succeeded' | 'failed') =>
    async (field: (name: string) => string | undefined): Promise<void> => {
      const result = field('result');
      await client.writes.settle(write.id, {
        outcome,
        result: result && parsed(result),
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
      {!run.endedAt && <Revoke id={run.id} disabled={disabled} onDone={() => setDone('You revoked the run')} />}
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
        <Value of={parsed(write.input.excerpt)} />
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
    </Card>
  );
}

export function PauseCard({ run, stale }: { run: RunView; stale?: string }): JSX.Element {
  const { client, may } = useSession();
  const [done, setDone] = useState<string>();
  const disabled = Boolean(done ?? stale);
  const isBudget = run.waitingFor.includes('budget');
  const { timeMs, ...limits } = run.budget;
  const resume = async (field: (name: string) => string | undefined): Promise<void> => {
    const given = [...Object.keys(limits), 'time'].flatMap((name) =>
      field(name) ? [[name, name === 'time' ? field(name) : Number(field(name))]] : [],
    );
    await client.runs.resume(run.id, {
      [field('whose') ?? 'budget']: given.length > 0 ? Object.fromEntries(given) : undefined,
      reason: field('reason'),
    });
    setDone('You resumed it');
  };
  const actions = (
    <>
      <Ask
        label={isBudget ? 'Raise budget' : 'Resume'}
        title={isBudget ? 'Raise the budget' : 'Let it go on?'}
        confirm="Resume"
        disabled={disabled || !may(isBudget ? 'budget' : 'approver')}
        onSubmit={resume}
      >
        {isBudget && (
          <>
            <Field label="Whose limits">
              <select name="whose">
                <option value="budget">This run's</option>
                <option value="tenantBudget">The tenant's, for today</option>
              </select>
            </Field>
            {Object.entries(limits).map(([name, limit]) => (
              <Field key={name} label={`New limit on ${name}`}>
                <input name={name} type="number" step="any" min="0" placeholder={String(limit)} />
              </Field>
            ))}
            {timeMs !== undefined && (
              <Field label="New limit on time">
                <input name="time" placeholder={formatMs(timeMs)} />
              </Field>
            )}
          </>
        )}
        <Reason />
      </Ask>
      <Revoke id={run.id} disabled={disabled} onDone={() => setDone('You revoked the run')} />
    </>
  );
  return (
    <Card
      kind={isBudget ? 'budget' : 'breaker'}
      title={isBudget ? `${run.agent} has reached its budget` : `${run.agent} is paused`}
      runId={run.id}
      asker={run}
      state={done ?? stale}
      actions={actions}
    >
      <p>
        <Text>{run.pause}</Text>
      </p>
      <Facts
        of={[
          ['Spent', spending(run.spent)],
          [
            'So far',
            <a key="report" href={to(`runs/${run.id}/report`)}>
              What it has done, and its gaps
            </a>,
          ],
        ]}
      />
    </Card>
  );
}
