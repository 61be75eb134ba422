import type { JSX } from 'react';
import type { RunView } from '../../client/index.js';
import { typedValue } from '../../core/text/typed.js';
import { Field } from '../parts/basics.js';
import { Ask, Reason } from '../parts/dialog.js';
import { Revoke } from '../parts/revoke.js';
import { go } from '../place.js';
import { useSession } from '../session.js';

export function RunActions({ run: { id, endedAt }, onDone }: { run: RunView; onDone(): void }): JSX.Element {
  const { client, may } = useSession();
  const download = async (content: boolean): Promise<void> => {
    const href = URL.createObjectURL(
      await new Response((await client.runs.export(id, { content })) as ReadableStream).blob(),
    );
    Object.assign(document.createElement('a'), { href, download: `${id}.jsonl` }).click();
    URL.revokeObjectURL(href);
  };
  return (
    <div className="actions">
      {!endedAt && <Revoke id={id} onDone={onDone} />}
      {endedAt && may('approver') && (
        <Ask
          label="Undo"
          title="Undo what this run wrote?"
          confirm="Make a plan"
          onSubmit={async (field) => go('inbox', { run: (await client.runs.undo(id, { reason: field('reason') })).id })}
        >
          <p>You get a plan to approve. Nothing is changed before that.</p>
          <Reason />
        </Ask>
      )}
      {(may('auditor') || may('reader')) && (
        <Ask
          label="Export"
          title="Export with proofs"
          confirm="Download"
          onSubmit={(field) => download(field('content') !== undefined)}
        >
          <p>Anyone with the public key can verify this file offline.</p>
          {may('reader') && (
            <label>
              <input type="checkbox" name="content" /> Include prompts, arguments and results
            </label>
          )}
        </Ask>
      )}
    </div>
  );
}

export function Fork({ runId, step, isTool }: { runId: string; step: string; isTool: boolean }): JSX.Element | null {
  const { client, may } = useSession();
  const fork = async (field: (name: string) => string | undefined): Promise<void> => {
    const result = field('result');
    go(
      `runs/${(await client.runs.fork(runId, { at: step, result: result && typedValue(result), input: field('input') })).id}/compare`,
    );
  };
  return may('launcher') ? (
    <Ask label="Fork from here" title={`Fork at step ${step}`} confirm="Fork" onSubmit={fork}>
      <p>A new run goes on from here. The model is called and paid for. No tool is called.</p>
      {isTool && (
        <Field label="Another result for this call (optional)">
          <textarea name="result" rows={3} />
        </Field>
      )}
      <Field label="Another input for the run (optional)">
        <textarea name="input" rows={3} />
      </Field>
    </Ask>
  ) : null;
}
