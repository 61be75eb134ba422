import { type JSX, useState } from 'react';
import type { RunView } from '../../client/index.js';
import { typedNumber } from '../../core/text/typed.js';
import { Facts, Field, Text } from '../parts/basics.js';
import { Ask, Reason } from '../parts/dialog.js';
import { Revoke } from '../parts/revoke.js';
import { to } from '../place.js';
import { useSession } from '../session.js';
import { Card, spending } from './card.js';

const LIMITS = ['steps', 'tokens', 'usd', 'errors', 'time'];

export function PauseCard({ run, stale }: { run: RunView; stale?: string }): JSX.Element {
  const { client, may } = useSession();
  const [done, setDone] = useState<string>();
  const disabled = Boolean(done ?? stale);
  const { type, owner } = run.pausedBy ?? {};
  const [isBudget, isTenant] = [type === 'budget.reached', owner === 'tenant'];
  const resume = async (field: (name: string) => string | undefined): Promise<void> => {
    const limits = Object.fromEntries(
      LIMITS.flatMap((name) => {
        const text = field(name);
        return text ? [[name, name === 'time' ? text : typedNumber(`the limit on ${name}`, text)]] : [];
      }),
    );
    await client.runs.resume(owner && !isTenant ? owner : run.id, {
      ...(isBudget && { [isTenant ? 'tenantBudget' : 'budget']: limits }),
      reason: field('reason'),
    });
    setDone(['You resumed it', ...Object.entries(limits).map((limit) => limit.join(' '))].join(', '));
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
                  <input name={name} inputMode="decimal" />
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
