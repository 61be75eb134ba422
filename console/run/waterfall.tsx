import { useVirtualizer } from '@tanstack/react-virtual';
import { type JSX, useEffect, useRef } from 'react';
import type { RunView } from '../../client/index.js';
import type { Timeline } from '../../core/schemas/overview.js';
import { formatMs } from '../../core/text/format.js';
import { toneOf } from '../../core/text/tone.js';
import { Empty, Mark, Text } from '../parts/basics.js';
import { to, usePlace } from '../place.js';
import { Step } from './step.js';

const ROW_PX = 32;

export function Waterfall({ run, rows }: { run: RunView; rows: Timeline['rows'] }): JSX.Element {
  const { step } = usePlace().query;
  const chosen = rows.findIndex(({ id }) => id === step);
  const scroller = useRef<HTMLDivElement>(null);
  const list = useVirtualizer({
    count: rows.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => ROW_PX,
    overscan: 10,
  });
  useEffect(() => void (chosen >= 0 && list.scrollToIndex(chosen)), [chosen, list]);
  const [from, until] = [Date.parse(run.startedAt), run.endedAt ? Date.parse(run.endedAt) : Date.now()];
  const share = (time: number): number => Math.min(100, (100 * (time - from)) / Math.max(1, until - from));
  const span = (start: number, end: number | null): object => ({
    left: `${share(start)}%`,
    width: `${share(end ?? until) - share(start)}%`,
  });
  if (rows.length === 0) return <Empty title="It has taken no step yet." />;
  const selected = rows[chosen];
  return (
    <div className={selected ? 'split' : ''}>
      <div className="card waterfall">
        <div className="row head soft">
          <span>{rows.length.toLocaleString()} steps</span>
          <span className="axis">
            <span>0</span>
            <span>{formatMs(until - from)}</span>
          </span>
          <span />
        </div>
        <div ref={scroller} className="rows">
          <div style={{ height: list.getTotalSize() }}>
            {list.getVirtualItems().map(({ index, start: top }) => {
              const { id, step, name, kind, status, depth, start, end, calls, marks } = rows[
                index
              ] as Timeline['rows'][number];
              return (
                <a
                  key={id}
                  className="row"
                  style={{ top }}
                  href={to(`runs/${run.id}`, { step: id })}
                  aria-current={index === chosen}
                >
                  <span style={{ paddingLeft: `${depth + Number(step.includes('.'))}em` }}>
                    <span className="soft">{step}</span>{' '}
                    <span className={kind}>
                      <Text>{name}</Text>
                    </span>{' '}
                    {status !== 'succeeded' && <Mark>{status}</Mark>}{' '}
                    {marks.map((mark) => (
                      <Mark key={mark}>{mark}</Mark>
                    ))}
                  </span>
                  <span className="track">
                    <i className="wait" style={span(start, end)} />
                    {calls.map(([began, ended, outcome], attempt) => (
                      <i
                        key={String(attempt)}
                        className={outcome === 'succeeded' ? kind : toneOf(outcome ?? '')}
                        style={span(began, ended)}
                      />
                    ))}
                  </span>
                  <span className="number soft">
                    {calls.length > 1 && `${calls.length}× `}
                    {formatMs(Math.max(0, (end ?? until) - start))}
                  </span>
                </a>
              );
            })}
          </div>
        </div>
      </div>
      {selected && <Step key={selected.id} row={selected} rootId={run.id} />}
    </div>
  );
}
