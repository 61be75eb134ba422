import { type JSX, useState } from 'react';
import type { OperationView, RunView } from '../../client/index.js';
import { Facts, Field, Notice, Text } from '../parts/basics.js';
import { Ask, Reason } from '../parts/dialog.js';
import { Revoke } from '../parts/revoke.js';
import { parsed, Value } from '../parts/value.js';
import { to } from '../place.js';
import { useSession } from '../session.js';
import { Card, spending } from './card.js';

const EXCERPT_CHARS = 2000;
const LIMITS = ['steps', 'tokens', 'usd', 'errors', 'time'];

export function UnknownCard({
  write,
  args,
  run,
  stale,
}: {
  write: OperationView;
  /** All of them, where the excerpt is cut. */
  args?: unknown;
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
        {args === undefined && write.input.excerpt.length >= EXCERPT_CHARS && (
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
    </Card>
  );
}

export function PauseCard({ run, stale }: { run: RunView; stale?: string }): JSX.Element {
  const { client, may } = useSession();
  const [done, setDone] = useState<string>();
  const disabled = Boolean(done ?? stale);
  const { type, owner } = run.pausedBy ?? {};
  const [isBudget, isTenant] = [type === 'budget.reached', owner === 'tenant'];
  const resume = async (field: (name: string) => string | undefined): Promise<void> => {
    const limits = Object.fromEntries(
      LIMITS.flatMap((name) => (field(name) ? [[name, name === 'time' ? field(name) : Number(field(name))]] : [])),
    );
    await client.runs.resume(owner && !isTenant ? owner : run.id, {
      ...(isBudget && { [isTenant ? 'tenantBudget' : 'budget']: limits }),
      reason: field('reason'),
    });
    setDone('You resumed it');
  };
  const whose = isTenant
    ? "the tenant's budget for today"
    : owner === run.id
      ? "this run's budget"
      : 'the budget of the run above it';
  const actions = (
    <>
      {type === 'gaps.blocked' && <a href={to(`runs/${run.rootId}/report`)}>Look at the gaps, and accept them there</a>}
      {type !== 'gaps.blocked' && type !== 'journal.diverged' && (
        <Ask
          label={isBudget ? 'Raise budget' : 'Resume'}
          title={isBudget ? `Raise ${whose}` : 'Let it go on?'}
          confirm="Resume"
          disabled={disabled || !may(isBudget ? 'budget' : 'approver')}
          onSubmit={resume}
        >
          <p>
            <Text>{run.pause}</Text>
          </p>
          {isBudget &&
            LIMITS.map((name) => (
              <Field key={name} label={`New limit on ${name}`}>
                {name === 'time' ? (
                  <input name={name} placeholder="such as 2h" />
                ) : (
                  <input name={name} type="number" step="any" min="0" />
                )}
              </Field>
            ))}
          <Reason required={type === 'run.restored'} />
        </Ask>
      )}
      <Revoke id={run.rootId} disabled={disabled} onDone={() => setDone('You revoked the run')} />
    </>
  );
  return (
    <Card
      kind={isBudget ? 'budget' : 'breaker'}
      title={isBudget ? `${run.agent} has reached a budget` : `${run.agent} is paused`}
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
