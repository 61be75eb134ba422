import type { JSX } from 'react';
import { safe } from '../../core/text/visible.js';
import { Text } from './basics.js';

/** What nests deeper has no room left, and thousands of levels would crash the page. */
const LEVELS = 20;

/** Any JSON value, for someone who does not read JSON. */
export function Value({ of, level = 0 }: { of: unknown; level?: number }): JSX.Element {
  if (typeof of === 'string') {
    if (/^\[(erased|hidden|masked)\]$/.test(of)) return <span className="mark open">{of.slice(1, -1)}</span>;
    return /^@@ /m.test(of) ? <Diff text={of} /> : of ? <Text>{of}</Text> : <i className="soft">empty</i>;
  }
  if (typeof of === 'number') return <span>{of}</span>;
  if (typeof of === 'boolean') return <i>{of ? 'yes' : 'no'}</i>;
  const entries = Object.entries(of ?? {});
  if (entries.length === 0) return <i className="soft">none</i>;
  if (level >= LEVELS) return <Text>{JSON.stringify(of)}</Text>;
  if (Array.isArray(of))
    return (
      <ol className="values">
        {entries.map(([key, one]) => (
          <li key={key}>
            <Value of={one} level={level + 1} />
          </li>
        ))}
      </ol>
    );
  return (
    <dl className="facts">
      {entries.map(([key, one]) => (
        <div key={key}>
          <dt>{safe(key)}</dt>
          <dd>
            <Value of={one} level={level + 1} />
          </dd>
        </div>
      ))}
    </dl>
  );
}

export function Diff({ text }: { text: string }): JSX.Element {
  const kindOf = (line: string): string => ({ '+': 'added', '-': 'removed', '@': 'soft' })[line[0] ?? ''] ?? '';
  return (
    <div className="diff">
      {text.split('\n').map((line, index) => (
        <div key={String(index)} className={kindOf(line)}>
          <Text>{line.replace(/\r$/, '␍')}</Text>
        </div>
      ))}
    </div>
  );
}

/** An excerpt may be cut off in the middle. */
export function parsed(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    return json;
  }
}
