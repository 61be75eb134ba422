import type { JSX } from 'react';
import type { RunView } from '../../client/index.js';
import type { Timeline } from '../../core/schemas/overview.js';
import { count } from '../../core/text/format.js';
import { Mark } from '../parts/basics.js';
import { to } from '../place.js';
import { useLoaded, useSession } from '../session.js';

/** Only a chain that has just been checked is called verified. */
export function Trust({ run, timeline }: { run: RunView; timeline?: Timeline }): JSX.Element {
  const { client, may } = useSession();
  const isSealed = timeline !== undefined && timeline.sealed >= run.seq;
  const canVerify = isSealed && run.endedAt !== null && may('auditor');
  const { value, error } = useLoaded(`${run.seq} ${canVerify}`, async () =>
    canVerify ? client.verify({ run: run.id }) : null,
  );
  const { transcript, evidence } = run.retention;
  return (
    <>
      {timeline !== undefined && timeline.gaps > 0 && (
        <a href={to(`runs/${run.id}/report`)}>
          <Mark>{count(timeline.gaps, 'gap')}</Mark>
        </a>
      )}
      {Object.entries({
        'doubtful claim': timeline?.doubtfulClaims,
        'unfinished task': run.endedAt && timeline?.unfinishedTasks,
      }).map(([noun, number]) =>
        number ? (
          <a key={noun} href={to(`runs/${run.id}/report`)}>
            <Mark tone="bad">{count(Number(number), noun)}</Mark>
          </a>
        ) : null,
      )}
      {timeline?.rows.some(({ status, depth }) => status === 'unknown' && depth > 0) && (
        <a href={to('inbox', { run: run.id })}>
          <Mark tone="bad">unknown outcome in a sub-agent</Mark>
        </a>
      )}
      {(transcript.erasedAt ?? evidence.erasedAt) && (
        <Mark>{evidence.erasedAt ? 'content erased' : 'transcript erased'}</Mark>
      )}
      {value?.ok === false || error ? (
        <Mark tone="bad">{`not verified: ${value?.faults[0]?.problem ?? error?.message}`}</Mark>
      ) : value ? (
        <Mark tone="good">chain verified</Mark>
      ) : (
        timeline && <Mark tone={isSealed ? 'plain' : 'open'}>{isSealed ? 'sealed' : 'not sealed yet'}</Mark>
      )}
    </>
  );
}
