import { type JSX, type ReactNode, useId, useState } from 'react';
import { useAct } from '../session.js';
import { Field, Problem } from './basics.js';

interface Props {
  label: string;
  title: string;
  /** The words on the button that does it. */
  confirm: string;
  tone?: 'primary' | 'danger';
  disabled?: boolean;
  children?: ReactNode;
  onSubmit(field: (name: string) => string | undefined): Promise<unknown>;
}

/** A button that opens a form over the page, so that nothing below it moves. */
export function Ask({ label, title, confirm, tone = 'primary', disabled, children, onSubmit }: Props): JSX.Element {
  const [isOpen, setOpen] = useState(false);
  const { act, isBusy, error } = useAct();
  const id = useId();
  const submit = (form: HTMLFormElement): void => {
    const data = new FormData(form);
    act(async () => onSubmit((name) => String(data.get(name) ?? '') || undefined).then(() => setOpen(false)));
  };
  return (
    <>
      <button type="button" disabled={disabled} onClick={() => setOpen(true)}>
        {label}
      </button>
      {isOpen && (
        <dialog
          ref={(dialog) => void (dialog && !dialog.open && dialog.showModal())}
          onClose={() => setOpen(false)}
          aria-labelledby={id}
        >
          <form
            onSubmit={(event) => {
              event.preventDefault();
              submit(event.currentTarget);
            }}
          >
            <h2 id={id}>{title}</h2>
            {children}
            <Problem
              error={disabled && !isBusy ? new Error('This has changed meanwhile. Cancel, and look again.') : error}
            />
            <div className="actions">
              <button type="submit" className={tone} disabled={isBusy || disabled}>
                {confirm}
              </button>
              <button type="button" onClick={() => setOpen(false)}>
                Cancel
              </button>
            </div>
          </form>
        </dialog>
      )}
    </>
  );
}

export function Reason({ label = 'Reason', required }: { label?: string; required?: boolean }): JSX.Element {
  return (
    <Field label={required ? label : `${label} (optional)`}>
      <textarea name="reason" rows={2} required={required} />
    </Field>
  );
}
