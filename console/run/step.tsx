import type { JSX } from 'react';
import { limits } from '../../core/limits.js';
import type { Timeline } from '../../core/schemas/overview.js';
import { formatMs, formatTokens, formatUsd } from '../../core/text/format.js';
import { Facts, Mark, RunLink, Text, When } from '../parts/basics.js';
import { parsed, Value } from '../parts/value.js';
import { to } from '../place.js';
import { useLoaded, useSession } from '../session.js';
import { Fork } from './actions.js';
import { Messages } from './conversation.js';

export function Step({
  row: { id, runId, step, kind, name, status, seq, calls },
  rootId,
}: {
  row: Timeline['rows'][number];
  rootId: string;
}): JSX.Element {
  const { client } = useSession();
  const operation = useLoaded(id, async () => (await client.runs.operations(runId, { id })).operations[0], {
    key: status + calls.length,
  });
  const moment = useLoaded(id, () => client.runs.moment(runId, step));
  return (
    <section
      className="card step"
      aria-label={`Step ${step}`}
      ref={(panel) => void (panel && !operation.value && panel.scrollIntoView({ block: 'nearest' }))}
    >
      <h2>
        {step} <Text>{name}</Text> <Mark>{status}</Mark>
      </h2>
      <div className="actions">
        <Fork runId={runId} step={step} isTool={kind !== 'model'} />
        <a href={to(`runs/${runId}/events`, { operation: id, after: seq - 1 })}>Its events</a>
        <a href={to(`runs/${rootId}`)}>Close</a>
      </div>
      <When loaded={operation}>
        {(one) =>
          one && (
            <>
              <Facts
                of={[
                  ['Account', one.externalPrincipal],
                  ['Sub-agent', one.childId && <RunLink id={one.childId} />],
                  [
                    'Approval',
                    one.approval &&
                      `${one.approval.status}${one.approval.by ? ` by ${one.approval.by.name}` : ''}${one.edited ? ', with edits' : ''}`,
                  ],
                  ['Settled', one.settlement && `by ${one.settlement.by.name}: ${one.settlement.reason}`],
                  ...one.calls.map(({ attempt, outcome, durationMs, usage, usd, error }): [string, string] => [
                    `Attempt ${attempt}`,
                    outcome
                      ? `${outcome} in ${formatMs(durationMs ?? 0)}, ${usage ? `${formatTokens(usage)}, ` : ''}${usd === null ? 'unpriced' : formatUsd(usd)}${error ? `: ${error.message}` : ''}`
                      : 'still out',
                  ]),
                  ['Error', one.error],
                ]}
              />
              {kind !== 'model' && (
                <>
                  <h3>Arguments{one.input.excerpt.length >= limits.excerptChars && ', in part'}</h3>
                  <div className="well">
                    <Value of={parsed(one.input.excerpt)} />
                  </div>
                </>
              )}
              {one.result && (
                <>
                  <h3>Result{one.result.excerpt.length >= limits.excerptChars && ', in part'}</h3>
                  <div className="well">
                    <Value of={parsed(one.result.excerpt)} />
                  </div>
                </>
              )}
            </>
          )
        }
      </When>
      <h3>The run when this step began</h3>
      <When loaded={moment}>
        {({ usage, approvals, artifacts, prompt }) => (
          <>
            <Facts
              of={[
                ['Spent', `${usage.steps} steps, ${usage.tokens} tokens, ${formatUsd(usage.usd ?? 0)}`],
                ['Approvals', approvals.map((one) => `${one.tool} ${one.status}`).join(', ')],
                ['Artifacts', artifacts.map((one) => `${one.name}@${one.number}`).join(', ')],
              ]}
            />
            {prompt && (
              <details>
                <summary>The prompt: {prompt.messages.length} messages</summary>
                <Messages prompt={prompt} />
              </details>
            )}
          </>
        )}
      </When>
    </section>
  );
}
