import { parseExactly } from '../json.js';

/** A number as someone typed it, with a decimal point or comma. One that two people would read differently is refused. */
export function typedNumber(name: string, text: string): number {
  const [, whole = '', fraction = ''] = /^([-+]?\d+)(?:[.,](\d+))?$/.exec(text.trim()) ?? [];
  if (!whole || !Number.isSafeInteger(Number(whole)))
    throw new Error(
      `Write ${name} in up to 15 digits, with no unit and nothing between the thousands, such as 1234.50.`,
    );
  if (fraction.length === 3 && /^[-+]?[1-9]\d{0,2}$/.test(whole))
    throw new Error(
      `${text.trim()} can be read in two ways. Write ${name} as ${whole}${fraction} or as ${whole}.${fraction}0.`,
    );
  return Number(`${whole}.${fraction}`);
}

/** JSON where nothing of it is lost, and else the text: an id such as 2027.10 is no number. */
export function typedValue(text: string): unknown {
  try {
    const value = parseExactly(text);
    return typeof value === 'number' && String(value) !== text.trim() ? text : value;
  } catch {
    return text;
  }
}
