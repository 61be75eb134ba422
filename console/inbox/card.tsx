import type { JSX, ReactNode } from 'react';
import type { RunView } from '../../client/index.js';
import { count, formatUsd } from '../../core/text/format.js';
import { Exact, Facts, Mark, RunLink, Text } from '../parts/basics.js';

export type Asker = Pick<RunView, 'agent' | 'initiator' | 'work' | 'process'>;

interface Props {
  kind: string;
  tone?: string;
  title: string;
  runId: string;
  asker: Asker;
  /** Why it can no longer be acted on. */
  state?: string;
  children: ReactNode;
  actions: ReactNode;
}

export function Card({
  kind,
  tone = 'open',
  title,
  runId,
  asker: { agent, initiator, work, process },
  state,
  children,
  actions,
}: Props): JSX.Element {
  return (
    <Exact value>
      <article className={`card request ${state ? 'over' : ''}`}>
        <div className="kind">
          <Mark tone={tone}>{kind}</Mark>
          <strong role="status">{state}</strong>
        </div>
        <h2>
          <Text>{title}</Text>
        </h2>
        {children}
        <hr />
        <Facts
          of={[
            ['Asked by', `${agent}, for ${initiator.name}${initiator.viaName ? ` through ${initiator.viaName}` : ''}`],
            ['Work', work ?? 'None was named.'],
            [
              'Process',
              process &&
                `${process.executable} on ${process.host}, since ${new Date(process.startedAt).toLocaleString()}${process.confined ? '' : '. It has no sandbox.'}`,
            ],
            ['Run', <RunLink key="run" id={runId} />],
          ]}
        />
        <div className="actions">{actions}</div>
      </article>
    </Exact>
  );
}

export function spending({ usd, unpriced, steps }: RunView['spent']): string {
  return `${formatUsd(usd)} in ${count(steps, 'step')}${unpriced > 0 ? `, and ${count(unpriced, 'call')} without a price` : ''}`;
}
