import type { JSX } from 'react';
import type { RunView } from '../../client/index.js';
import type { Timeline } from '../../core/schemas/overview.js';
import type { Prompt } from '../../core/schemas/replay.js';
import { Empty, Field, Problem, Text, When } from '../parts/basics.js';
import { Ask } from '../parts/dialog.js';
import { Value } from '../parts/value.js';
import { useAct, useLoaded, useSession } from '../session.js';

const LATEST = 200;

export function Conversation({ run, rows }: { run: RunView; rows: Timeline['rows'] }): JSX.Element {
  const { client } = useSession();
  const { act, error, isBusy } = useAct();
  const last = rows.findLast(({ kind, depth }) => kind === 'model' && depth === 0);
  const loaded = useLoaded(run.id, async () => (last ? (await client.runs.moment(run.id, last.step)).prompt : null), {
    key: last?.id,
  });
  return (
    <div className="narrow">
      <When loaded={loaded}>
        {(prompt) => (prompt ? <Messages prompt={prompt} /> : <Empty title="It has called no model." />)}
      </When>
      {run.output !== null && (run.endedAt || run.waitingFor.includes('message')) && (
        <div className="message assistant">
          <h3>The agent's answer, in its own words</h3>
          <Value of={run.output} />
        </div>
      )}
      {run.waitingFor.includes('message') && (
        <form action={(form) => act(() => client.runs.send(run.id, String(form.get('text'))))}>
          <Field label="Your reply">
            <textarea name="text" rows={3} required />
          </Field>
          <Problem error={error} />
          <div className="actions">
            <button type="submit" className="primary" disabled={isBusy}>
              Send
            </button>
          </div>
        </form>
      )}
      {run.waitingFor.includes('message') && (
        <div className="actions">
          <Ask
            label="End the conversation"
            title="End it for good?"
            confirm="End it"
            onSubmit={() => client.runs.close(run.id)}
          />
        </div>
      )}
    </div>
  );
}

export function Messages({ prompt: { instructions, messages } }: { prompt: Prompt }): JSX.Element {
  const left = Math.max(0, messages.length - LATEST);
  return (
    <>
      {instructions && (
        <details className="message">
          <summary>Instructions</summary>
          <Text>{instructions}</Text>
        </details>
      )}
      {left > 0 && <p className="soft">{left} earlier messages are left out. Choose an earlier step to see them.</p>}
      {messages.slice(left).map(({ role, content }, index) => (
        <div key={String(left + index)} className={`message ${role}`}>
          <h3>{role}</h3>
          {typeof content === 'string' ? (
            <Text>{content}</Text>
          ) : (
            content.map((part, at) => <Part key={String(at)} part={part} />)
          )}
        </div>
      ))}
    </>
  );
}

function Part({ part }: { part: Record<string, unknown> }): JSX.Element {
  if (typeof part.text === 'string')
    return (
      <p>
        <Text>{part.text}</Text>
      </p>
    );
  if (typeof part.toolName !== 'string')
    return (
      <p className="soft">
        <Text>{`A ${part.type}.`}</Text>
      </p>
    );
  const output = part.output as { type: string; value: unknown } | undefined;
  return (
    <details open={!output}>
      <summary>
        {output ? (output.type.startsWith('error') ? 'Error from' : 'Result of') : 'Calls'} <Text>{part.toolName}</Text>
      </summary>
      <Value of={output ? output.value : part.input} />
    </details>
  );
}
