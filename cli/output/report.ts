import type { Item } from '../../core/report/items.js';
import type { Section } from '../../core/report/outline.js';
import { toneOf } from '../../core/text/tone.js';
import { dim, paint, safe, safeLines, table } from './text.js';

const COLOURS = { good: 'green', bad: 'red', open: 'yellow' } as const;

export function reportText(sections: Section[]): string {
  return sections
    .map(({ title, note, items }) =>
      [paint('bold', title), ...(note ? [`  ${dim(note)}`] : []), ...items.flatMap(linesOf)].join('\n'),
    )
    .join('\n\n');
}

/** Each line of outside text is marked, so that none can pass for a line of the report. */
function linesOf({ mark, title, facts = [], diff, text }: Item): string[] {
  const quoted = (block: string | null | undefined, colour: (line: string) => string = String): string[] =>
    block
      ? safeLines(block)
          .split('\n')
          .map((line) => `    ${dim('│')} ${colour(line)}`)
      : [];
  const rows = facts.flatMap(([label, value]) => (value ? [[`    ${dim(label)}`, safe(value)]] : []));
  return [
    ...(title ? [`  ${mark ? paint(COLOURS[toneOf(mark)], `[${mark}]`) : '·'} ${safe(title)}`] : []),
    ...(rows.length > 0 ? [table(rows)] : []),
    ...quoted(diff, (line) => (line[0] === '+' ? paint('green', line) : line[0] === '-' ? paint('red', line) : line)),
    ...quoted(text),
  ];
}
