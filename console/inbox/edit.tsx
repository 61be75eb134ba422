import type { JSX } from 'react';
import { parseExactly } from '../../core/json.js';
import { typedNumber } from '../../core/text/typed.js';
import { safeLines } from '../../core/text/visible.js';
import { Field, Text } from '../parts/basics.js';
import { Ask, Reason } from '../parts/dialog.js';

interface Props {
  fields: [name: string, value: unknown][];
  disabled: boolean;
  onSubmit(edit: { args: unknown; reason?: string }): Promise<void>;
}

export function Edit({ fields, disabled, onSubmit }: Props): JSX.Element {
  const edited = (field: (name: string) => string | undefined): object =>
    Object.fromEntries(fields.map(([name, old]) => [name, editedValue(name, old, field(`arg ${name}`) ?? '')]));
  return (
    <Ask
      label="Edit"
      title="Approve with other values"
      confirm="Approve these"
      disabled={disabled}
      onSubmit={(field) => onSubmit({ args: edited(field), reason: field('reason') })}
    >
      {fields.map(([name, value]) => (
        <Field key={name} label={name}>
          <Input name={`arg ${name}`} value={value} />
          {safeLines(shownAs(value), true) !== shownAs(value).replaceAll('\r\n', '\n') && (
            <span>
              It has invisible characters: <Text>{shownAs(value)}</Text>
            </span>
          )}
        </Field>
      ))}
      <Reason />
    </Ask>
  );
}

function Input({ name, value }: { name: string; value: unknown }): JSX.Element {
  if (typeof value === 'number') return <input name={name} inputMode="decimal" required defaultValue={value} />;
  if (typeof value === 'boolean')
    return (
      <select name={name} defaultValue={String(value)}>
        <option value="true">yes</option>
        <option value="false">no</option>
      </select>
    );
  const text = shownAs(value);
  return <textarea name={name} rows={Math.min(10, text.split('\n').length)} defaultValue={text} />;
}

const shownAs = (value: unknown): string => (typeof value === 'string' ? value : JSON.stringify(value, null, 2));

/** A form changes line ends, which must not count as an edit. */
function editedValue(name: string, old: unknown, text: string): unknown {
  const plain = (one: string): string => one.replace(/\r\n?/g, '\n');
  if (plain(text) === plain(shownAs(old))) return old;
  if (typeof old === 'string') return plain(text).replaceAll('\n', old.includes('\r\n') ? '\r\n' : '\n');
  if (typeof old === 'number') return typedNumber(name, text);
  try {
    return parseExactly(text);
  } catch {
    throw new Error(`${name} must keep its form: brackets, commas and quotes as they were.`);
  }
}
