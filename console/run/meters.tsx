import type { JSX } from 'react';
import type { RunView } from '../../client/index.js';
import { formatMs, formatUsd } from '../../core/text/format.js';
import { Mark } from '../parts/basics.js';

export function Meters({ run: { spent, budget } }: { run: RunView }): JSX.Element {
  const formats = {
    steps: String,
    tokens: (value: number) => value.toLocaleString(),
    usd: formatUsd,
    timeMs: formatMs,
    errors: String,
  };
  const labels = { steps: 'Steps', tokens: 'Tokens', usd: 'Cost', timeMs: 'Time', errors: 'Errors' };
  return (
    <div className="meters">
      {(Object.keys(labels) as (keyof typeof labels)[]).map((name) => {
        const limit = budget[name];
        return (
          <div key={name}>
            <span className="soft">{labels[name]}</span>{' '}
            {name === 'usd' && spent.unpriced > 0 && <Mark>{`${spent.unpriced} unpriced`}</Mark>}
            <div>
              <strong>{formats[name](spent[name])}</strong>{' '}
              <span className="soft">{limit === undefined ? 'no limit' : `of ${formats[name](limit)}`}</span>
            </div>
            {limit !== undefined && <meter value={spent[name]} max={limit} aria-label={labels[name]} />}
          </div>
        );
      })}
    </div>
  );
}
