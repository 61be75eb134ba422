import type { JSX } from 'react';
import type { RunView } from '../../client/index.js';
import type { TrajectoryStep } from '../../core/definitions/criteria.js';
import { isSame } from '../../core/report/pairs.js';
import type { Pair, RunDiff } from '../../core/schemas/replay.js';
import { formatMs, formatUsd } from '../../core/text/format.js';
import { Field, Mark, More, RunLink, Text, When } from '../parts/basics.js';
import { Value } from '../parts/value.js';
import { go, usePlace } from '../place.js';
import { useLoaded, useSession } from '../session.js';

const LISTED = 200;

export function Compare({ run }: { run: RunView }): JSX.Element {
  const { client } = useSession();
  const other = usePlace().query.with ?? run.playback?.of;
  const loaded = useLoaded(String(other), async () => (other ? client.runs.diff(other, run.id) : null), {
    key: run.seq,
  });
  return (
    <>
      <form
        className="filters"
        action={(form) => go(`runs/${run.id}/compare`, { with: String(form.get('with')).trim() })}
      >
        <Field label="The other run's id">
          <input name="with" required defaultValue={other} size={32} />
        </Field>
        <button type="submit">Compare</button>
      </form>
      <When loaded={loaded}>{(diff) => diff && <Table diff={diff} />}</When>
    </>
  );
}

function Table({ diff: { a, b, pairs, partsAt } }: { diff: RunDiff }): JSX.Element {
  const differing = pairs.filter((pair) => !isSame(pair));
  const first = pairs[partsAt ?? -1];
  return (
    <>
      <h2>
        {first ? `They part at step ${(first.a ?? first.b)?.step}.` : 'Their steps are alike.'}{' '}
        <span className="soft">
          {pairs.length - differing.length} of {pairs.length} steps are the same.
        </span>
      </h2>
      <table className="list halves">
        <thead>
          <tr>
            {[a, b].map(({ runId }, side) => (
              <th key={String(side)}>
                <RunLink id={runId} />
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          <tr>
            {[a, b].map(({ status, usage }, side) => (
              <td key={String(side)}>
                <Mark>{status}</Mark> {usage.steps} steps, {formatUsd(usage.usd)}, {formatMs(usage.timeMs)}
              </td>
            ))}
          </tr>
          {differing.slice(0, LISTED).map((pair) => (
            <tr key={`${pair.a?.step} ${pair.b?.step}`}>
              <Side step={pair.a} pair={pair} />
              <Side step={pair.b} pair={pair} />
            </tr>
          ))}
        </tbody>
      </table>
      <More count={differing.length - LISTED} command="diff" />
    </>
  );
}

function Side({ step, pair: { changed } }: { step?: TrajectoryStep; pair: Pair }): JSX.Element {
  if (!step) return <td className="soft">No such step.</td>;
  const fields = changed.length > 0 ? changed : ([step.kind === 'model' ? 'result' : 'args'] as const);
  return (
    <td>
      <strong>
        {step.step} <Text>{step.name}</Text>
      </strong>{' '}
      {step.played && <Mark>{step.played}</Mark>}
      <Value of={Object.fromEntries(fields.map((field) => [field, step[field]]))} />
    </td>
  );
}
