import type { JSX } from 'react';
import type { Client, EventView, RunView } from '../../client/index.js';
import { Empty, Facts, Mark, RunLink, Text, When } from '../parts/basics.js';
import { Value } from '../parts/value.js';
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

/** They follow the run's end. */
async function evaluationsOf(client: Client, { id, seq }: RunView) {
  const { events } = await client.runs.events(id, { after: Math.max(0, seq - 1000), limit: 1000 });
  const results = events.filter((event) => event.type === 'evaluation.recorded');
  return Promise.all(
    results.map(async ({ seq, data, content }) => ({
      seq,
      ...data,
      reason: await client.runs.content(id, content.reason).catch(() => '[hidden]'),
    })),
  );
}

export function Evaluations({ run }: { run: RunView }): JSX.Element {
  const { client } = useSession();
  return (
    <When loaded={useLoaded(run.id, () => evaluationsOf(client, run), { key: run.seq })}>
      {(results) =>
        results.length === 0 ? (
          <Empty title="This run has not been evaluated.">
            <code>ledgerun eval add {run.id}</code> makes a case of it.
          </Empty>
        ) : (
          <section className="card report" aria-label="Evaluations">
            {results.map(({ seq, criterion, passed, by, version, dataSet, judgeRun, reason }) => (
              <div key={seq} className="entry">
                <div>
                  <Mark>{passed ? 'passed' : 'failed'}</Mark> {criterion}{' '}
                  {by === 'model' && <Mark>judged by a model</Mark>}
                </div>
                <Facts
                  of={[
                    ['reason', <Value key="reason" of={reason} />],
                    ['versions', `criterion ${version}, data set ${dataSet}`],
                    ['judge', judgeRun && <RunLink id={judgeRun} />],
                  ]}
                />
              </div>
            ))}
          </section>
        )
      }
    </When>
  );
}
