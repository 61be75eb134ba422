import type { JSX } from 'react';
import { Field } from './parts/basics.js';
import { Ask } from './parts/dialog.js';
import { go } from './place.js';
import { useSession } from './session.js';

export function Launch(): JSX.Element {
  const { client, status } = useSession();
  const launch = async (field: (name: string) => string | undefined): Promise<void> => {
    const context = field('context');
    const { id } = await client.runs.launch({
      agent: field('agent') ?? '',
      input: field('input') ?? '',
      work: field('work')?.trim() || undefined,
      context: context && contextOf(context),
    });
    go(`runs/${id}`);
  };
  return (
    <Ask label="Launch a run" title="Launch a run" confirm="Launch" onSubmit={launch}>
      <Field label="Agent">
        <select name="agent">
          {status.agents.map(({ name }) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      </Field>
      <Field label="What it should do">
        <textarea name="input" rows={4} required />
      </Field>
      <Field label="Ticket or change request (optional)">
        <input name="work" />
      </Field>
      <Field label="Context, as JSON (optional)">
        <input name="context" />
      </Field>
    </Ask>
  );
}

function contextOf(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    throw new Error('The context is not JSON. Write it like this: {"customer": "c1"}');
  }
}
