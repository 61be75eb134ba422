import { createContext, type JSX, type ReactNode, useContext } from 'react';
import { formatMs } from '../../core/text/format.js';
import { toneOf } from '../../core/text/tone.js';
import { safeLines } from '../../core/text/visible.js';
import { to } from '../place.js';
import { type Loaded, useSession } from '../session.js';

export const words = (name: string): string => name.replaceAll('_', ' ');
export const ago = (time: string): string =>
  `${formatMs(Math.max(1000, Math.round((Date.now() - Date.parse(time)) / 1000) * 1000))} ago`;

/** Set where someone decides on what they read. */
export const Exact = createContext(false);

/** Outside text, with every invisible or direction-changing character shown. */
export function Text({ children }: { children: string | null | undefined }): JSX.Element {
  return <bdi className="text">{safeLines(children ?? '', useContext(Exact))}</bdi>;
}

export function Mark({ children, tone = toneOf(children) }: { children: string; tone?: string }): JSX.Element {
  return <span className={`mark ${tone}`}>{words(children)}</span>;
}

export function Notice({ children, tone = 'open' }: { children: ReactNode; tone?: 'open' | 'bad' }): JSX.Element {
  return (
    <p className={`notice ${tone}`} role="status">
      {children}
    </p>
  );
}

export function Problem({ error }: { error?: Error }): JSX.Element | null {
  return error ? (
    <p className="notice bad" role="alert">
      <Text>{error.message}</Text>
    </p>
  ) : null;
}

export function Empty({ title, children }: { title: string; children?: ReactNode }): JSX.Element {
  return (
    <div className="empty">
      <strong>{title}</strong>
      <p>{children}</p>
    </div>
  );
}

/** Below a list that was cut short. */
export function More({ count, command }: { count: number; command: string }): JSX.Element | null {
  return count > 0 ? (
    <p className="soft">
      And {count} more, which <code>ledgerun {command}</code> lists.
    </p>
  ) : null;
}

export function When<T>({
  loaded,
  children,
}: {
  loaded: Loaded<T | undefined>;
  children(value: T): ReactNode;
}): ReactNode {
  if (loaded.value !== undefined) return children(loaded.value);
  if (!loaded.error)
    return (
      <p className="empty" role="status">
        Loading…
      </p>
    );
  return (
    <div>
      <Problem error={loaded.error} />
      <button type="button" onClick={loaded.reload}>
        Try again
      </button>
    </div>
  );
}

export function Field({ label, children }: { label: string; children: ReactNode }): JSX.Element {
  return (
    // biome-ignore lint/a11y/noLabelWithoutControl: the control is among the children
    <label className="field">
      <span>{label}</span>
      {children}
    </label>
  );
}

/** Labelled values, without those that are empty. */
export function Facts({ of }: { of: [label: string, value: ReactNode][] }): JSX.Element {
  return (
    <dl className="facts">
      {of.map(([label, value], index) =>
        value ? (
          <div key={String(index)}>
            <dt>{label}</dt>
            <dd>{typeof value === 'string' ? <Text>{value}</Text> : value}</dd>
          </div>
        ) : null,
      )}
    </dl>
  );
}

export function RunLink({ id }: { id: string }): JSX.Element {
  if (!useSession().seesRuns) return <span className="id">{id}</span>;
  return (
    <a className="id" href={to(`runs/${id}`)}>
      {id}
    </a>
  );
}
