import { stripVTControlCharacters, styleText } from 'node:util';
import { count } from '../../core/text/format.js';
import { safe, safeLines, UNSAFE } from '../../core/text/visible.js';

type Style = Parameters<typeof styleText>[0];

export { count, safe, safeLines };

/** Outside text, safe and at most `width` long. */
export function brief(text: string, width: number): string {
  const line = safe(text.slice(0, width + 1));
  return line.length > width ? `${line.slice(0, width - 1).toWellFormed()}…` : line;
}

export function paint(style: Style, text: string): string {
  return process.stdout.isTTY && process.stdout.hasColors() ? styleText(style, text) : text;
}

export const dim = (text: string): string => paint('dim', text);

export function status(word: string): string {
  if (['completed', 'succeeded', 'approved'].includes(word)) return paint('green', word);
  return paint(['failed', 'revoked', 'denied', 'expired'].includes(word) ? 'red' : 'yellow', word);
}

/** Aligned columns. The cells must be safe already. */
export function table(rows: string[][], gap = '  '): string {
  const width = (cell: string): number => stripVTControlCharacters(cell).length;
  const widths = (rows[0] ?? []).map((_, column) =>
    rows.reduce((most, row) => Math.max(most, width(row[column] ?? '')), 0),
  );
  const pad = (cell: string, column: number): string =>
    column === widths.length - 1 ? cell : cell + ' '.repeat((widths[column] as number) - width(cell));
  return rows.map((row) => row.map(pad).join(gap).trimEnd()).join('\n');
}

/** Labelled lines, without those that have no value. */
export function fields(entries: Record<string, string | null | undefined | false>): string {
  return table(Object.entries(entries).flatMap(([label, value]) => (value ? [[`  ${dim(label)}`, value]] : [])));
}

export function assignments(values: object): string {
  return safe(
    Object.entries(values)
      .map(([name, value]) => `${name}=${value}`)
      .join(' '),
  );
}

export function say(text: string): void {
  process.stdout.write(`${text}\n`);
}

/** Progress and hints, which stay out of a pipe. */
export function note(text: string): void {
  process.stderr.write(`${text}\n`);
}

/** Prints `value` as JSON if asked to, and else as `render` has it. */
export function print<T>({ json }: { json?: boolean }, value: T, render: (value: T) => string): void {
  const escaped = (char: string): string =>
    char.replace(/[\s\S]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
  say(json ? JSON.stringify(value).replace(UNSAFE, escaped) : render(value));
}
