import type { JSX } from 'react';
import type { Client, RunView } from '../../client/index.js';
import { Empty, Facts, Mark, RunLink, When } from '../parts/basics.js';
import { Value } from '../parts/value.js';
import { useLoaded, useSession } from '../session.js';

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
