import type { JSX } from 'react';
import type { Item } from '../../core/report/items.js';
import { outlineOf } from '../../core/report/outline.js';
import type { Report } from '../../core/schemas/report.js';
import { Empty, Facts, Mark, More, Text, When } from '../parts/basics.js';
import { Ask, Reason } from '../parts/dialog.js';
import { Diff } from '../parts/value.js';
import { to, usePlace } from '../place.js';
import { type Loaded, useLoaded, useSession } from '../session.js';

export interface Of {
  id: string;
  version: unknown;
}

const LISTED = 200;

export function useReport({ id, version }: Of): Loaded<Report> {
  const { client } = useSession();
  return useLoaded(id, () => client.runs.report(id), { key: version });
}

export function ReportTab(of: Of): JSX.Element {
  const { client, may } = useSession();
  const { item } = usePlace().query;
  const loaded = useReport(of);
  const accept = (gap: string): JSX.Element => (
    // With this key, an open form closes if another gap takes its place.
    <Ask
      key={gap}
      label="Accept"
      title="Accept this gap?"
      confirm="Accept"
      onSubmit={(field) => client.runs.except(of.id, { for: gap, reason: field('reason') ?? '' }).then(loaded.reload)}
    >
      <Reason label="Why it is acceptable" required />
    </Ask>
  );
  return (
    <When loaded={loaded}>
      {(report) =>
        outlineOf(report).map(({ title, note, items }) => (
          <section key={title} className="card report">
            <h2>{title}</h2>
            {note && <p className="soft">{note}</p>}
            {items.map(
              (one, index) =>
                (index < LISTED || one.id === item) && (
                  <Entry key={String(index)} item={one} runId={of.id} isChosen={item !== undefined && one.id === item}>
                    {one.mark === 'gap' && may('approver') && accept(report.gaps[index]?.id ?? '')}
                  </Entry>
                ),
            )}
            <More count={items.length - LISTED} command="report" />
          </section>
        ))
      }
    </When>
  );
}

export function Changes(of: Of): JSX.Element {
  return (
    <When loaded={useReport(of)}>
      {(report) =>
        report.effects.length === 0 ? (
          <Empty title="No write was asked for." />
        ) : (
          <section className="card report" aria-label="Changes">
            {outlineOf(report)
              .find(({ title }) => title === 'Effects')
              ?.items.map((one) => (
                <Entry key={one.id} item={one} runId={of.id} />
              ))}
          </section>
        )
      }
    </When>
  );
}

/** What it says, beside what the runtime saw. */
function Entry({
  item: { id, mark, title, facts = [], diff, text },
  runId,
  isChosen,
  children,
}: {
  item: Item;
  runId: string;
  isChosen?: boolean;
  children?: JSX.Element | false;
}): JSX.Element {
  const linked = (value: string | null | undefined | false): JSX.Element | string | false => {
    const [operation] = (value && /^op_\w{26}(?=,|$)/.exec(value)) || [];
    return operation ? <a href={to(`runs/${runId}`, { step: operation })}>{value}</a> : value || false;
  };
  return (
    <div className={`entry ${isChosen ? 'chosen' : ''}`} id={id} ref={isChosen ? scrollTo : undefined}>
      {(title || mark) && (
        <div>
          {mark && <Mark>{mark}</Mark>} <Text>{title}</Text> {children}
        </div>
      )}
      {facts.some(([, value]) => value) && <Facts of={facts.map(([label, value]) => [label, linked(value)])} />}
      {diff && <Diff text={diff} />}
      {text && (
        <div className="well">
          <Text>{text}</Text>
        </div>
      )}
    </div>
  );
}

function scrollTo(element: HTMLElement | null): void {
  element?.scrollIntoView({ block: 'center' });
}
