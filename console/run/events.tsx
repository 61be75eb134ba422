import type { JSX } from 'react';
import type { EventView, RunView } from '../../client/index.js';
import { Text, When } from '../parts/basics.js';
import { to, usePlace } from '../place.js';
import { useLoaded, useSession } from '../session.js';

const PAGE = 200;

export function Events({ run: { id, seq } }: { run: RunView }): JSX.Element {
  const { client } = useSession();
  const { operation, after = '0' } = usePlace().query;
  const loaded = useLoaded(
    `${after} ${operation}`,
    () => client.runs.events(id, { after: Number(after), limit: operation ? 1000 : PAGE }),
    { key: seq },
  );
  return (
    <When loaded={loaded}>
      {({ events, next }) => (
        <div className="card events">
          {operation && (
            <p className="soft">
              Of one step · <a href={to(`runs/${id}/events`)}>all</a>
            </p>
          )}
          {events
            .filter(({ data }) => !operation || ('operationId' in data && data.operationId === operation))
            .map((event) => (
              <Line key={event.seq} event={event} />
            ))}
          {next !== null && (
            <p>
              <a href={to(`runs/${id}/events`, { operation, after: next })}>Later events</a>
            </p>
          )}
        </div>
      )}
    </When>
  );
}

function Line({ event }: { event: EventView }): JSX.Element {
  const { seq, time, type, runId, actor, data } = event;
  const records: [string, string][] =
    event.type === 'retrieval.recorded'
      ? event.data.documents.map(({ id }) => ['source', id])
      : event.type === 'artifact.recorded' || event.type === 'check.recorded' || event.type === 'claim.made'
        ? [[type.split('.')[0] as string, event.data.id]]
        : [];
  return (
    <div className="event">
      <details>
        <summary>
          <span className="soft id">
            {seq} {time.slice(11, 23)}
          </span>{' '}
          <strong>{type}</strong>{' '}
          <span className="soft">
            {'step' in data && `${data.step} `}
            {'step' in data && <Text>{data.name}</Text>} {'outcome' in data && data.outcome}{' '}
            {actor.kind === 'person' && 'by a person'}
          </span>
        </summary>
        <div className="diff">
          <Text>{JSON.stringify(event, null, 2)}</Text>
        </div>
      </details>
      <span>
        {records.slice(0, 5).map(([name, item]) => (
          <a key={item} href={to(`runs/${runId}/report`, { item })}>
            {name}{' '}
          </a>
        ))}
      </span>
    </div>
  );
}
