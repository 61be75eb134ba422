import type { JSX } from 'react';
import type { Dimension, Figure, StatsRow } from '../core/schemas/overview.js';
import { formatMs, formatUsd } from '../core/text/format.js';
import { Empty, Mark, More, Notice, Text, When } from './parts/basics.js';
import { to, usePlace } from './place.js';
import { useLoaded, useSession } from './session.js';

const FIGURES = {
  usd: 'Cost',
  calls: 'Calls',
  failures: 'Failures',
  retries: 'Retries',
  unknown: 'Unknown outcomes',
  waitingMs: 'Waiting for people',
} as const;
const PERIODS = [1, 7, 30, 90];
const DAY_MS = 86_400_000;
const BARS = 10;

type Shown = keyof typeof FIGURES;

const format = (figure: Figure, value: number): string =>
  figure === 'usd' ? formatUsd(value) : figure === 'waitingMs' ? formatMs(value) : value.toLocaleString();
const runsBehind = (figure: Figure, by: Dimension | 'all', name: string): string =>
  to('runs', { used: `${figure === 'usd' ? 'calls' : figure}:${by}:${name}` });

export function Overview(): JSX.Element {
  const { client } = useSession();
  const { query } = usePlace();
  const figure = (Object.hasOwn(FIGURES, query.figure ?? '') ? query.figure : 'usd') as Shown;
  const length = PERIODS.find((one) => String(one) === query.days) ?? 7;
  const days = Array.from({ length }, (_, index) =>
    new Date(Date.now() - (length - 1 - index) * DAY_MS).toISOString().slice(0, 10),
  );
  const loaded = useLoaded(String(length), () => client.stats({ since: days[0] }), { everyMs: 10_000 });
  return (
    <>
      <div className="title">
        <h1>Overview</h1>
        <nav className="tabs" aria-label="Period">
          {PERIODS.map((one) => (
            <a key={one} href={to('overview', { figure, days: one })} aria-current={one === length}>
              {one === 1 ? 'Today' : `${one} days`}
            </a>
          ))}
        </nav>
      </div>
      <When loaded={loaded}>
        {({ complete, total, by }) => (
          <>
            {!complete && <Notice>These figures lack some of the journal, which is damaged or not counted yet.</Notice>}
            <div className="tiles">
              {(Object.keys(FIGURES) as Shown[]).map((one) => (
                <div key={one} className={`card tile ${one === figure ? 'chosen' : ''}`}>
                  <a href={to('overview', { figure: one, days: length })} aria-current={one === figure}>
                    {FIGURES[one]}
                  </a>
                  <a className="figure" href={runsBehind(one, 'all', '')}>
                    {format(one, total[one])}
                  </a>
                  {one === 'usd' && total.unpriced > 0 && (
                    <a href={runsBehind('unpriced', 'all', '')}>
                      <Mark>{`${total.unpriced} calls unpriced`}</Mark>
                    </a>
                  )}
                </div>
              ))}
            </div>
            {total.calls + total.waitingMs === 0 ? (
              <Empty title="No call was made in this time.">Launch a run, or choose a longer period.</Empty>
            ) : (
              <div className="charts">
                <Days figure={figure} days={days} rows={by.day} />
                {(['agent', 'tool', 'model', 'account'] as const).map((dimension) => (
                  <Bars key={dimension} figure={figure} by={dimension} rows={by[dimension]} />
                ))}
              </div>
            )}
          </>
        )}
      </When>
    </>
  );
}

function Days({ figure, days, rows }: { figure: Shown; days: string[]; rows: StatsRow[] }): JSX.Element {
  const most = Math.max(...rows.map((row) => row[figure]));
  return (
    <section className="card days">
      <h2>
        {FIGURES[figure]} by day <span className="soft">at most {format(figure, most)}</span>
      </h2>
      <div className="columns">
        {days.map((day) => {
          const value = rows.find(({ name }) => name === day)?.[figure] ?? 0;
          const label = `${day}: ${format(figure, value)}`;
          return value > 0 ? (
            <a
              key={day}
              href={runsBehind(figure, 'day', day)}
              title={label}
              aria-label={label}
              style={{ height: `${(100 * value) / most}%` }}
            >
              <span hidden>{label}</span>
            </a>
          ) : (
            <span key={day} />
          );
        })}
      </div>
      <div className="axis soft">
        <span>{days[0]}</span>
        <span>{days.at(-1)} (UTC)</span>
      </div>
    </section>
  );
}

function Bars({ figure, by, rows }: { figure: Shown; by: Dimension; rows: StatsRow[] }): JSX.Element {
  const sorted = rows
    .filter((row) => row[figure] > 0 || (figure === 'usd' && row.unpriced > 0))
    .sort((a, b) => b[figure] - a[figure]);
  return (
    <section className="card">
      <h2>
        {FIGURES[figure]} by {by}
      </h2>
      {sorted.length === 0 && <p className="soft">None.</p>}
      {sorted.slice(0, BARS).map((row) => (
        <a key={row.name} className="bar" href={runsBehind(figure, by, row.name)}>
          <span>
            <Text>{row.name}</Text> {figure === 'usd' && row.unpriced > 0 && <Mark>unpriced</Mark>}
          </span>
          <span className="number">{format(figure, row[figure])}</span>
          <meter value={row[figure]} max={sorted[0]?.[figure] || 1} aria-label={row.name} />
        </a>
      ))}
      <More count={sorted.length - BARS} command="stats" />
    </section>
  );
}
