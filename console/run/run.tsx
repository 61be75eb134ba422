import type { JSX } from 'react';
import type { RunView } from '../../client/index.js';
import { ago, Notice, Problem, RunLink, Text, When } from '../parts/basics.js';
import { to } from '../place.js';
import { RunMarks } from '../runs.js';
import { useLoaded, useSession } from '../session.js';
import { RunActions } from './actions.js';
import { Compare } from './compare.js';
import { Conversation } from './conversation.js';
import { Evaluations } from './evaluations.js';
import { Events } from './events.js';
import { Meters } from './meters.js';
import { Provenance } from './provenance.js';
import { Changes, ReportTab } from './report.js';
import { Trust } from './trust.js';
import { Waterfall } from './waterfall.js';

const TABS = ['timeline', 'conversation', 'report', 'changes', 'provenance', 'evaluations', 'events', 'compare'];

export function RunPage({ id, tab }: { id: string; tab: string }): JSX.Element {
  const { client } = useSession();
  const loaded = useLoaded(id, () => client.runs.get(id), { everyMs: 1000 });
  // A sub-agent's steps show in what the tree has spent.
  const version = loaded.value && `${loaded.value.seq} ${JSON.stringify(loaded.value.spent)}`;
  const timeline = useLoaded(id, async () => (version ? client.runs.timeline(id) : undefined), {
    key: version,
    everyMs: 5000,
  });
  const tabOf = (run: RunView): JSX.Element | undefined =>
    ({
      timeline: <When loaded={timeline}>{({ rows }) => <Waterfall run={run} rows={rows} />}</When>,
      conversation: <When loaded={timeline}>{({ rows }) => <Conversation run={run} rows={rows} />}</When>,
      report: <ReportTab id={id} version={version} />,
      changes: <Changes id={id} version={version} />,
      provenance: <Provenance id={id} version={version} />,
      evaluations: <Evaluations run={run} />,
      events: <Events run={run} />,
      compare: <Compare run={run} />,
    })[tab];
  return (
    <When loaded={loaded}>
      {(run) => (
        <>
          <div className="title">
            <h1>{run.agent}</h1>
            <span className="marks">
              <RunMarks run={run} />
              <Trust run={run} timeline={timeline.value} />
            </span>
            <RunActions run={run} onDone={loaded.reload} />
          </div>
          <p className="soft">
            <span className="id">{id}</span> · started {ago(run.startedAt)} by <Text>{run.initiator.name}</Text>
            {run.work && (
              <>
                {' '}
                · for{' '}
                <a href={to('runs', { work: run.work })}>
                  <Text>{run.work}</Text>
                </a>
              </>
            )}
            {run.parentId && (
              <>
                {' '}
                · under <RunLink id={run.parentId} />
              </>
            )}
            {run.playback?.of && (
              <>
                {' '}
                · from <RunLink id={run.playback.of} />
              </>
            )}
          </p>
          {run.process && (
            <p className="soft">
              <Text>{`${run.process.executable} (sha256 ${run.process.sha256.slice(0, 12)}), pid ${run.process.pid} on ${run.process.host}, in ${run.process.cwd}`}</Text>
            </p>
          )}
          <Problem error={loaded.error} />
          {run.error && (
            <Notice tone="bad">
              <Text>{run.error}</Text>
            </Notice>
          )}
          {run.stall && (
            <Notice tone="bad">
              The run has stalled. <Text>{run.stall}</Text>
            </Notice>
          )}
          {(run.unsettled.length > 0 || (run.needsPerson && run.waitingFor.join() !== 'message')) && (
            <Notice>
              <Text>{run.pause ?? 'It waits for a person.'}</Text>{' '}
              <a href={to('inbox', { run: id })}>Decide in the inbox</a>
            </Notice>
          )}
          <Meters run={run} />
          <nav className="tabs" aria-label="Views of the run">
            {TABS.map((one) => (
              <a key={one} href={to(`runs/${id}/${one}`)} aria-current={one === tab}>
                {one}
              </a>
            ))}
          </nav>
          {tabOf(run)}
        </>
      )}
    </When>
  );
}
