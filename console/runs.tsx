import type { JSX } from 'react';
import type { RunSummary } from '../client/index.js';
import { formatUsd } from '../core/text/format.js';
import { Launch } from './launch.js';
import { ago, Empty, Field, Mark, Text, When } from './parts/basics.js';
import { go, to, usePlace } from './place.js';
import { useLoaded, useSession } from './session.js';

const STATUSES: RunSummary['status'][] = ['running', 'waiting', 'completed', 'failed', 'revoked'];

export function RunMarks({ run }: { run: RunSummary }): JSX.Element {
  return (
    <span className="marks">
      <Mark tone={run.status === 'running' ? 'live' : undefined}>
        {run.waitingFor.length > 0 ? `waits for ${run.waitingFor.join(', ')}` : run.status}
      </Mark>
      {run.unsettled.length > 0 && <Mark tone="bad">unknown outcome</Mark>}
      {run.contradicted.length > 0 && <Mark>contradicted</Mark>}
      {run.playback && <Mark tone="plain">fork</Mark>}
    </span>
  );
}

export function Runs(): JSX.Element {
  const { client, status, may } = useSession();
  const { query } = usePlace();
  const loaded = useLoaded(JSON.stringify(query), () => client.runs.list(query), { everyMs: 3000 });
  const filter = (form: FormData): void =>
    go('runs', { used: query.used, ...(Object.fromEntries(form) as Record<string, string>) });
  const [figure, by, ...name] = query.used?.split(':') ?? [];
  return (
    <>
      <div className="title">
        <h1>Runs</h1>
        <span className="soft">
          {figure && (
            <>
              with {figure.replace('Ms', '')}
              {by !== 'all' && (
                <>
                  {' '}
                  by {by} <Text>{name.join(':')}</Text>
                </>
              )}{' '}
              · <a href={to('runs')}>all</a>
            </>
          )}
        </span>
        {may('launcher') && status.agents.length > 0 && <Launch />}
      </div>
      <form className="filters" key={JSON.stringify(query)} action={filter}>
        <Field label="Status">
          <select name="status" defaultValue={query.status}>
            <option value="">any</option>
            {STATUSES.map((one) => (
              <option key={one}>{one}</option>
            ))}
          </select>
        </Field>
        <Field label="Agent">
          <input name="agent" list="agents" defaultValue={query.agent} />
        </Field>
        <datalist id="agents">
          {status.agents.map((agent) => (
            <option key={agent.name} value={agent.name} />
          ))}
        </datalist>
        <Field label="Work">
          <input name="work" defaultValue={query.work} />
        </Field>
        <Field label="Label">
          <input name="label" placeholder="key=value" defaultValue={query.label} />
        </Field>
        <Field label="Started since">
          <input name="since" type="date" defaultValue={query.since} />
        </Field>
        <button type="submit">Filter</button>
      </form>
      <When loaded={loaded}>
        {({ runs, next }) =>
          runs.length === 0 ? (
            <Empty title="There are no such runs.">Launch one, or change the filter.</Empty>
          ) : (
            <>
              <table className="list">
                <thead>
                  <tr>
                    <th>Run</th>
                    <th>Status</th>
                    <th className="wide">Work</th>
                    <th className="wide">By</th>
                    <th className="wide number">Steps</th>
                    <th className="wide number">Cost</th>
                    <th className="number">Started</th>
                  </tr>
                </thead>
                <tbody>
                  {runs.map((run) => (
                    <Row key={run.id} run={run} />
                  ))}
                </tbody>
              </table>
              {next && (
                <p>
                  <a href={to('runs', { ...query, after: next })}>Older runs</a>
                </p>
              )}
            </>
          )
        }
      </When>
    </>
  );
}

function Row({ run }: { run: RunSummary }): JSX.Element {
  const { id, agent, parentId, work, initiator, usage, startedAt } = run;
  return (
    <tr>
      <td>
        <a href={to(`runs/${id}`)}>
          <strong>{agent}</strong> <span className="id">…{id.slice(-8)}</span>
        </a>
        {parentId && <span className="soft"> sub-agent</span>}
      </td>
      <td>
        <RunMarks run={run} />
      </td>
      <td className="wide">
        <Text>{work}</Text>
      </td>
      <td className="wide">
        <Text>{initiator.name}</Text>
      </td>
      <td className="wide number">{usage.steps}</td>
      <td className="wide number">
        {usage.unpriced > 0 && <Mark>unpriced</Mark>} {formatUsd(usage.usd)}
      </td>
      <td className="number">
        <time dateTime={startedAt} title={startedAt}>
          {ago(startedAt)}
        </time>
      </td>
    </tr>
  );
}
